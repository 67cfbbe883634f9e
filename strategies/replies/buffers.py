"""Checks and averages what is not trained: BatchNorm statistics, counters, masks."""

from collections.abc import Iterator, Sequence
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strategies.replies.layout import Arrays, Layout

# Times the usual magnitude. Counters get more room: they grow with a site's data.
_ABSURD_STATISTIC = 100
_ABSURD_COUNTER = 1e6


def buffer_faults(
    replies: Sequence[Arrays], model: Arrays, layout: Layout
) -> Iterator[tuple[int, str]]:
    """The position of each reply with an impossible or absurd buffer, and the reason.

    Absurd is relative to the global model and to the round's median, since honest statistics
    of raw measurements can be of any size.
    """
    for key in layout.buffers:
        name, own, variance = layout.names[key], model[key], key in layout.variances
        counter = own.dtype.kind == "i" and own.size == 1 and (own >= 0).all()
        sizes = [_magnitude(arrays[key]) for arrays in replies]
        usual = max(1, _magnitude(own), median_low(sizes) if len(sizes) > 1 else 0)
        factor = _ABSURD_COUNTER if counter else _ABSURD_STATISTIC ** (2 if variance else 1)
        for position, (arrays, size) in enumerate(zip(replies, sizes, strict=True)):
            if (variance or counter) and (arrays[key] < 0).any():
                yield (
                    position,
                    f"buffer {name!r} holds a negative {'variance' if variance else 'count'}",
                )
            elif size > factor * usual:
                yield position, f"buffer {name!r} reaches {size:.3g}, where {usual:.3g} is usual"


def average_buffers(
    replies: Sequence[Arrays], weights: NDArray[Any], model: Arrays, layout: Layout
) -> Arrays:
    """The weighted mean of each buffer, in its own dtype."""
    means = {key: model[key] for key in layout.buffers}
    for key, own in means.items():
        if all(arrays[key] is own for arrays in replies):
            continue
        values = np.stack([arrays[key] for arrays in replies]).astype(np.float64)
        mean = np.average(values, axis=0, weights=weights)
        means[key] = np.asarray(mean if own.dtype.kind == "f" else np.rint(mean)).astype(own.dtype)
    return means


def _magnitude(array: NDArray[Any]) -> float:
    return float(np.abs(array, dtype=np.float64).max(initial=0))
