import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from run_config import RunConfig, SettingsError
from workloads.partitions import partition

LABELS = np.arange(20_000) % 10


def class_shares(**settings):
    """[client, class]: how much of each class each client holds."""
    shards = partition(LABELS, RunConfig(**settings))
    return np.array([np.bincount(LABELS[shard], minlength=10) for shard in shards]) / 2000


@given(
    st.sampled_from(["iid", "label-groups", "dirichlet"]), st.integers(10, 200), st.integers(0, 99)
)
def test_each_sample_has_one_owner_and_each_client_a_sample(kind, clients, seed):
    shards = partition(
        LABELS[:200], RunConfig(partition=kind, clients=clients, alpha=0.01, seed=seed)
    )
    assert len(shards) == clients and all(len(shard) for shard in shards)
    assert sorted(np.concatenate(shards)) == list(range(200))


def test_label_groups_give_q_to_the_own_group_and_share_the_rest_evenly():
    expected = np.where(np.eye(10), 0.55, 0.05)
    shares = class_shares(partition="label-groups", q=0.55, clients=20)
    np.testing.assert_allclose(shares[:10] + shares[10:], expected, atol=0.03)


def test_dirichlet_skew_follows_alpha():
    assert class_shares(partition="dirichlet", alpha=1000).max() < 0.14
    assert class_shares(partition="dirichlet", alpha=0.02).max(axis=0).mean() > 0.7


def test_too_few_clients_for_the_label_groups_are_refused():
    with pytest.raises(SettingsError, match="each of the 10 classes"):
        class_shares(partition="label-groups", clients=4)
