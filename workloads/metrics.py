"""What one pass over the test set says of a model: its accuracy, and how evenly it is spread."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workloads.datasets.splits import Indices


def class_accuracy(labels: Indices, predicted: Indices, classes: int) -> list[float | None]:
    right = np.bincount(labels[predicted == labels], minlength=classes).tolist()
    counts = np.bincount(labels, minlength=classes).tolist()
    return [hits / count if count else None for hits, count in zip(right, counts, strict=True)]


def fairness(
    labels: Indices, predicted: Indices, classes: int, groups: Indices | None = None
) -> dict[str, float | None]:
    """The widest gaps between groups, each class against the rest. By default, SafeFL's groups."""
    membership = labels % 2 if groups is None else groups
    members = [membership == group for group in np.unique(membership[membership >= 0])]

    def count(chosen: NDArray[np.bool_], by: Indices) -> Indices:
        """[group, class]"""
        rows = [np.bincount(by[chosen & each], minlength=classes) for each in members]
        return np.array(rows, dtype=np.int64).reshape(-1, classes)

    positives = count(labels >= 0, labels)
    selected, hits = count(predicted >= 0, predicted), count(predicted == labels, labels)
    sizes = positives.sum(axis=1, keepdims=True)
    false_positive_gap = _gap(selected - hits, sizes - positives)
    # No class has both odd and even labels, so there each group's true positives are pooled.
    true_positive_gap = (
        _gap(hits.sum(axis=1, keepdims=True), sizes) if groups is None else _gap(hits, positives)
    )
    return {
        "equalized_odds": _largest([true_positive_gap, false_positive_gap]),
        "demographic_parity": _gap(selected, sizes),
    }


def _gap(parts: Indices, wholes: Indices) -> float | None:
    """The most by which a class's rate differs between two groups for which it is defined."""
    wholes = np.broadcast_to(wholes, parts.shape)
    rates = (
        part[whole > 0] / whole[whole > 0] for part, whole in zip(parts.T, wholes.T, strict=True)
    )
    return _largest(float(np.ptp(each)) for each in rates if len(each) > 1)


def _largest(gaps: Iterable[Any]) -> float | None:
    return max((gap for gap in gaps if gap is not None), default=None)
