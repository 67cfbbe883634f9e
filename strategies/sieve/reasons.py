"""Puts a verdict into words.

`shares` of the limits and `deviations` are [2, kinds]: this round's, then the record's.
"""

from torch import Tensor

from strategies.sieve.kinds import KINDS, ONCE

_MOST_SIGNS = 3
_NOTABLE = 2  # deviations, below which a further sign would accuse a client of nothing
_WORTH_TELLING = 0.2  # of the limit, that an excuse took off
_UNSLOWED = 0.99


def accepted(suspicion: Tensor, hold: str | None, shares: Tensor, deviations: Tensor) -> str:
    text = f"suspicion {min(float(suspicion), 0.99):.2f} is below 1"
    if hold is None:
        return text
    once, lasting = shares.norm(dim=1)
    return f"{text}, but it is {hold}: {_signs(shares, deviations, on_record=bool(lasting > once))}"


def rejected(suspicion: Tensor, shares: Tensor, deviations: Tensor) -> str:
    signs = _signs(shares, deviations, on_record=bool(shares[0].norm() < 1))
    return f"suspicion {suspicion:.2f} is not below 1: {signs}"


def excuse(deviations: Tensor) -> str:
    """What to add for a client that was let off these deviations, [kinds]."""
    shares = deviations / ONCE
    if shares.norm() < _WORTH_TELLING:
        return ""
    signs = _signs(shares[None], deviations[None], on_record=False)
    return f"; as it may hold a rare class, it is excused in this round that {signs}"


def slowing(factor: float, *, calm: bool) -> str:
    """What to add for each accepted client of a round whose step was multiplied by this."""
    if factor > _UNSLOWED:
        return ""
    why = "" if calm else " for a federation that is new or has had rejections"
    return f"; the round's step was unusually long{why}, so the pace slows everyone to {factor:.0%}"


def _signs(shares: Tensor, deviations: Tensor, *, on_record: bool) -> str:
    view, subject = (1, "round after round, its update") if on_record else (0, "its update")
    parts = zip(shares[view].tolist(), deviations[view].tolist(), KINDS.values(), strict=True)
    first, *rest = sorted(parts, reverse=True)[:_MOST_SIGNS]
    named = [first, *(each for each in rest if each[0] >= first[0] / 3 and each[1] >= _NOTABLE)]
    signs = (f"{kind.words} ({deviation:.1f} deviations)" for _, deviation, kind in named)
    return f"{subject} {', and '.join(signs)}"
