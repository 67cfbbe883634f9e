"""Turns measurements into deviations from what this federation's usual clients show."""

from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

_CORE = 0.6  # the share of a round that sets the standard
_MEMORY = 0.85
_REACH = 3  # deviations that a member of the core may count for
_DOUBT = 8  # the deviations that a record at its limit weighs against a place in the core
_ENOUGH = 10  # clients, below which the same few always set the standard
_RECENT = 7  # rounds whose medians anchor the standard of a sample
_LEEWAY = 1.5  # deviations that it may lie from that anchor
_FAINT, _CLEAR = 1, 3  # deviations from 0 to the centre, for the core to agree on a sign


class Cohort(NamedTuple):
    """What the records say of a round's clients, before their updates are looked at."""

    doubt: Tensor  # each one's record, where 1 is the limit
    peers: Tensor  # those who may set the standard
    sampled: bool  # whether they are only a part of the federation, and so may be mostly attackers


def leniency(cohort: Cohort) -> float:
    """A factor on the spreads: the few most usual of a small federation are more alike than all."""
    return 1.0 if cohort.sampled else 1 + max(0, _ENOUGH - len(cohort.peers)) / _ENOUGH


def deviations(
    values: Tensor, floors: Tensor, ceilings: Tensor, cohort: Cohort, state: dict[str, Tensor]
) -> Tensor:
    """`values`, [n, kinds], in deviations from the core's median, which joins the state.

    The core is the part of the peers that is most usual now and least in doubt from before. A value
    that is NaN was not measured, and deviates by 0.
    """
    pooled, seen = state.get("spread", 2 * floors), state.get("seen", torch.tensor(3.0))
    usual = pooled.clamp(floors, ceilings)

    def middle(rows: Tensor) -> Tensor:
        median = values[rows].nanmedian(dim=0).values
        if not cohort.sampled or "medians" not in state:
            return median
        # Most samples have an honest median. Beyond that, only a move that all share is believed.
        anchor = state["medians"].nanmedian(dim=0).values
        lowest, highest = values.nanquantile(torch.tensor([0.0, 1.0]).double(), dim=0)
        median = median.fmin((anchor + _LEEWAY * usual).maximum(lowest))
        return median.fmax((anchor - _LEEWAY * usual).minimum(highest))

    oddity = ((values - middle(cohort.peers)).abs() / usual).nansum(dim=1) + _DOUBT * cohort.doubt
    order = oddity.masked_fill(~cohort.peers, torch.inf).argsort(stable=True)
    core = order[: min(int(cohort.peers.sum()), max(3, ceil(_CORE * len(values))))]
    centre, freedom = middle(core), len(core) - 1

    around = (values[core] - values[core].nanquantile(0.5, dim=0)).abs().minimum(_REACH * usual)
    spread = 1.25 * around.nansum(dim=0) / max(1, freedom)  # a normal deviation, from the mean one
    seen = _MEMORY * seen + freedom
    pooled = pooled.lerp(spread, freedom / seen.double())
    medians = torch.stack([*state.get("medians", ()), values.nanmedian(dim=0).values][-_RECENT:])
    state |= {"spread": pooled, "seen": seen, "centre": centre, "medians": medians}
    return ((values - centre) / pooled.maximum(spread).clamp(floors, ceilings)).nan_to_num(0)


def reversal(values: Tensor, floors: Tensor, state: dict[str, Tensor]) -> Tensor:
    """The share of each deviation that lies above 0, as far as the centre lies clearly below it.

    An unusual site is unrelated to the others, and a harmful one is opposed to them. But once the
    model has converged they agree on nothing, and the holders of a hard class oppose the rest.
    """
    centre = state["centre"]
    now = (-centre / state["spread"].maximum(floors)).nan_to_num(0)
    state["agreement"] = agreement = now.lerp(state.get("agreement", now), 0.5)
    clarity = ((agreement - _FAINT) / (_CLEAR - _FAINT)).clamp(0, 1)
    above = (values - centre.clamp_min(0)).clamp_min(0)
    return (clarity * above / (values - centre)).nan_to_num(0)
