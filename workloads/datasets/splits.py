"""Chooses rows. The draws are fixed, so that runs of every seed see the same data."""

import numpy as np
from numpy.typing import NDArray

from run_config import SettingsError, random_stream

Indices = NDArray[np.int64]

_TEST_EVERY = 5


def at_most(size: int | None, count: int) -> Indices:
    """Up to `size` of `count` rows, in order. A smaller choice is part of a larger one."""
    return np.sort(random_stream(0, "subset").permutation(count)[:size])


def held_out(strata: Indices) -> tuple[Indices, Indices]:
    """Training and test rows. A fifth of each stratum is for testing, but never its only row."""
    order = np.lexsort((random_stream(0, "split").random(len(strata)), strata))
    test = np.zeros(len(strata), dtype=bool)
    test[order[_TEST_EVERY // 2 :: _TEST_EVERY]] = True
    test &= np.bincount(strata)[strata] > 1
    if not test.any():
        raise SettingsError(
            f"{len(strata)} samples are too few to keep some for testing. Add more of each class."
        )
    return np.flatnonzero(~test), np.flatnonzero(test)
