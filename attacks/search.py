"""Finds how hard an attacker can push, in few trials."""

from collections.abc import Callable
from math import inf, isclose, isfinite, sqrt

_STRIDE = 4  # between trials, until the best factor is bracketed
_FLOOR = _STRIDE**-4  # times the first factor
_PRECISION = 1.01


def most_harmful(
    harm: Callable[[float], float | None], *, ceiling: float, trials: int, start: float = 1
) -> float:
    """The factor that does the most harm among those tried, or 0 if all were rejected.

    `harm` gives None for a factor that is rejected. It may rise and level off, peak, or end at
    a cliff. To find the largest factor that is accepted, let it return the factor itself.
    """
    factor: float | None = min(start, ceiling)
    floor, found = min(start, ceiling) * _FLOOR, dict[float, float]()
    while factor is not None and len(found) < trials:
        value = harm(factor)
        found[factor] = value if value is not None and isfinite(value) else -inf
        factor = _next(found, floor, ceiling)
    return _best(found)


def _best(found: dict[float, float]) -> float:
    """Of factors that do the same harm, the least."""
    most = max(found.values())
    return 0.0 if most == -inf else min(each for each in found if _same(found[each], most))


def _next(found: dict[float, float], floor: float, ceiling: float) -> float | None:
    best = _best(found) or min(found)
    below = max((each for each in found if each < best), default=None)
    above = min((each for each in found if each > best), default=None)
    if above is None and found[best] > -inf:
        return min(best * _STRIDE, ceiling) if best < ceiling else None
    if below is None and best > floor:
        return best / _STRIDE
    # Two equal values may lie either side of a peak; three make a plateau.
    if above is None or sum(_same(value, found[best]) for value in found.values()) > 2:
        return None
    # Before a cliff the harm is still rising; a peak may lie on either side.
    cliff = found[above] == -inf
    other = above if cliff or below is None or above / best >= best / below else below
    return sqrt(best * other) if max(other / best, best / other) > _PRECISION else None


def _same(first: float, second: float) -> bool:
    return isclose(first, second, rel_tol=1e-3)
