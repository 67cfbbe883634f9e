"""How far an accepted but suspect update is cut short, as a factor on it.

The weights stay: what a suspect lost would go to the others, and so to attackers who had made the
honest look suspect.
"""

from torch import Tensor

_CALM = 0.4  # the suspicion that costs nothing
_ROUNDS = 8  # of probation, counted in the client's own
_STEP = 0.1  # of further suspicion, which divides a first update by e


def taper(suspicion: Tensor) -> Tensor:
    """Falls to 0 at the limit, so that little is gained by staying just below it."""
    return ((1 - suspicion) / (1 - _CALM)).clamp(0, 1)


def probation(suspicion: Tensor, rounds_served: Tensor) -> Tensor:
    """Far steeper, for a newcomer whose record cannot speak yet.

    A young model takes a backdoor in a few rounds, and then needs no push that could be noticed.
    While it resists, the attackers must keep pushing.
    """
    left = (1 - rounds_served / _ROUNDS).clamp_min(0)
    return (-left * (suspicion - _CALM).clamp_min(0) / _STEP).exp()
