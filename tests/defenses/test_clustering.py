import numpy as np
import pytest

from strategies.parts.clustering import CLUSTERINGS, KMeans

HONEST = [1.0, 1.1, 0.9, 1.05, 0.95, 1.02, 0.97]


def largest(clustering, values):
    return np.flatnonzero(clustering.largest(np.array(values)[:, None])).tolist()


@pytest.mark.parametrize("name", CLUSTERINGS)
class TestEveryClustering:
    @pytest.mark.parametrize(
        "others", [[9, 9.5, 10], [-5, -5, -5], [-7, 9, 9.1], [1e30, 1e30, 1e30]]
    )
    def test_it_keeps_the_crowd(self, name, others):
        assert largest(CLUSTERINGS[name](), HONEST + others) == list(range(7))

    @pytest.mark.parametrize("values", [[1.0], [1.0, 50.0], [2.0] * 5])
    def test_it_keeps_all_where_there_is_no_majority_to_find(self, name, values):
        assert largest(CLUSTERINGS[name](), values) == list(range(len(values)))


def test_k_means_leaves_one_cloud_whole_unless_told_to_split():
    cloud = np.random.default_rng(0).normal(size=(30, 30))
    assert KMeans().largest(cloud).all()
    assert not KMeans(max_clusters=2, min_silhouette=-1).largest(cloud).all()
