"""How long a step a sample may take.

Attackers who are most of a sample pull the same way, so their step is far longer than usual even
if each update passes. The damaged model then lengthens the honest updates, which loosens the clip
for the next blow. Medians of earlier steps follow neither.
"""

import torch
from torch import Tensor

from strategies.parts.geometry import norms, shrinkage
from strategies.round import Round, cap_claims
from strategies.sieve.lengths import SLIGHT

_RECENT, _KEPT = 9, 40  # steps
_SLACK = 0.1  # of what `clip` grants one update, unless the federation is calm
_CALM = 100  # updates for each rejected one, at least
_FIRST = 1 / 16  # of the model's length: a first update that is always believed
_OUTSIZE = 4  # times the median size


def is_calm(kept: Tensor, state: dict[str, Tensor]) -> bool:
    """Whether hardly anyone was rejected of late. This round's count joins the state."""
    now = torch.tensor([[int((~kept).sum()), len(kept)]])
    state["rejections"] = counts = torch.cat([state.get("rejections", now[:0]), now])[-_KEPT:]
    rejected, judged = counts.sum(dim=0).tolist()
    return len(counts) > _RECENT and judged >= _CALM * (rejected - 1)  # one may be chance


def pace(
    round: Round,
    kept: Tensor,
    scales: Tensor,
    state: dict[str, Tensor],
    *,
    clip: float,
    sampled: bool,
    calm: bool,
) -> float:
    """A factor on the mean of the kept and scaled updates, whose length joins the state."""
    kept = kept & ~_outsize(round.sizes)
    if not kept.any() or not (step := _step(round, kept, scales)) > 0:
        return 1  # a round that stands still says nothing of the usual step
    if "steps" not in state:  # a first round may be a sample too
        bound = clip * _short(norms(round.updates)).maximum(_FIRST * norms(round.model))
        state["steps"] = step.minimum(bound)[None]
        return float(shrinkage(step, bound))
    state["steps"] = steps = torch.cat([state["steps"], step[None]])[-_KEPT:]
    if not sampled:
        return 1
    usual = steps[-_RECENT:].quantile(0.5).minimum(steps.quantile(0.5))
    slack = clip if calm else 1 + _SLACK * (clip - 1)
    bound = (slack * usual).maximum(SLIGHT * norms(round.model))
    return float(shrinkage(step, bound))


def _outsize(sizes: Tensor) -> Tensor:
    """One site that dwarfs the rest lengthens the step whenever it is sampled."""
    return (torch.arange(len(sizes)) == sizes.argmax()) & (sizes > _OUTSIZE * sizes.median())


def _step(round: Round, kept: Tensor, scales: Tensor) -> Tensor:
    weights = torch.zeros_like(scales)
    weights[kept] = cap_claims(round.sizes[kept], round.claimed[kept])
    return norms((scales * weights / weights.sum()).to(round.updates.dtype) @ round.updates)


def _short(lengths: Tensor) -> Tensor:
    """The lower quartile, but never the word of one site against others."""
    ordered = lengths[lengths > 0].sort().values
    return ordered[: max(2, (len(ordered) + 3) // 4)][-1]
