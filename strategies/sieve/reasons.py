"""Puts a verdict into words."""

from torch import Tensor

from strategies.sieve.kinds import KINDS

_MOST_SIGNS = 3


def reason(
    shares: Tensor, deviations: Tensor, scale: Tensor, probation: Tensor, taper: Tensor
) -> str:
    """`shares` of the limits and `deviations` are [2, kinds]: this round's, then the record's."""
    suspicion = float(shares.norm(dim=1).max())
    clipped = f"; clipped to {100 * scale:.3g}% of its length" if scale < 1 else ""
    if suspicion >= 1:
        return f"suspicion {suspicion:.2f} is not below 1: {_signs(shares, deviations, 1)}{clipped}"
    accepted = f"suspicion {min(suspicion, 0.99):.2f} is below 1{clipped}"
    if min(probation, taper) == 1:
        return accepted
    role = "on probation" if probation <= taper else "as a suspect"
    return f"{accepted}, {role}: {_signs(shares, deviations, suspicion)}"


def _signs(shares: Tensor, deviations: Tensor, level: float) -> str:
    """This update's if it reaches the `level` of suspicion by itself, or else the record's."""
    once = shares.norm(dim=1)[0] >= level
    view, subject = (0, "its update") if once else (1, "round after round, its update")
    parts = zip(shares[view].tolist(), deviations[view].tolist(), KINDS.values(), strict=True)
    strongest = sorted(parts, reverse=True)[:_MOST_SIGNS]
    signs = (
        f"{kind.words} ({deviation:.1f} deviations)"
        for share, deviation, kind in strongest
        if share >= strongest[0][0] / 3
    )
    return f"{subject} {', and '.join(signs)}"
