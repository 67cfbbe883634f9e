"""Ways to find the largest group among a round's models or scores."""

import warnings
from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat
from scipy.spatial.distance import pdist
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score

from strategies.options import Options, by_name

Points = NDArray[np.float64]
Labels = NDArray[np.int64]
Mask = NDArray[np.bool_]


def k_means(points: Points, clusters: int, restarts: int = 10) -> Labels:
    model = cluster.KMeans(min(clusters, len(points)), n_init=restarts, random_state=0)
    # Fewer distinct points than clusters is an answer, not a failure.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit_predict(points)


def _near_distance(points: Points) -> float:
    """The lower quartile of all distances, which an honest majority sets.

    Exact copies are left out, or colluders could shrink it to zero.
    """
    distances = pdist(points)
    return float(np.quantile(distances[distances > 0], 0.25))


class Clustering(Options):
    @abstractmethod
    def labels(self, points: Points) -> Labels:
        """A cluster number for each of three or more points, not all the same."""

    def largest(self, points: Points) -> Mask:
        """The members of the largest cluster; of equally large ones, the tightest."""
        if len(points) < 3 or (points == points[0]).all():
            return np.ones(len(points), dtype=bool)
        labels = self.labels(points)
        groups = [labels == label for label in np.unique(labels)]
        return max(groups, key=lambda group: (group.sum(), -points[group].var(axis=0).sum()))


class KMeans(Clustering):
    """k-means with the k of the best silhouette; one cluster if two fit badly."""

    name = "kmeans"

    max_clusters: int = Field(5, ge=2)
    min_silhouette: float = Field(0.35, ge=-1, le=1)

    def labels(self, points: Points) -> Labels:
        halves = k_means(points, 2)
        if silhouette_score(points, halves) < self.min_silhouette:
            return np.zeros_like(halves)
        finer = [k_means(points, k) for k in range(3, min(self.max_clusters, len(points) - 1) + 1)]
        return max([halves, *finer], key=lambda labels: silhouette_score(points, labels))


class MeanShift(Clustering):
    """Mean-shift with a flat kernel, `bandwidth` times as wide as the near distance."""

    name = "meanshift"

    bandwidth: PositiveFloat = 4.5

    def labels(self, points: Points) -> Labels:
        scaled = points / _near_distance(points)
        return cluster.MeanShift(bandwidth=self.bandwidth).fit_predict(scaled)


class DBSCAN(Clustering):
    """DBSCAN that links points within `radius` times the near distance."""

    name = "dbscan"

    radius: PositiveFloat = 2.0

    def labels(self, points: Points) -> Labels:
        # With one sample to a core, a lone point is its own cluster and noise cannot win.
        scaled = points / _near_distance(points)
        return cluster.DBSCAN(eps=self.radius, min_samples=1).fit_predict(scaled)


CLUSTERINGS = by_name(KMeans, MeanShift, DBSCAN)
