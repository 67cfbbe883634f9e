"""How long a step a sample may take.

Attackers who are most of a sample pull the same way, so their step is far longer than usual even
if each update passes. The damaged model then lengthens the honest updates, and with them the bound
for the next blow. Medians of earlier steps follow neither.
"""

import torch
from torch import Tensor

from strategies.parts.geometry import norms, shrinkage
from strategies.round import Round, cap_claims

_RECENT, _KEPT = 9, 40  # steps
_SLACK = 0.1  # of what `clip` grants one update, since a mean varies less
_FIRST = 16  # the model's length over that of a first update that is always believed


def pace(
    round: Round, kept: Tensor, scales: Tensor, clip: float, state: dict[str, Tensor]
) -> float:
    """A factor on the mean of the kept and scaled updates, whose length joins the state."""
    if not kept.any() or not (step := _step(round, kept, scales)) > 0:
        return 1  # a round that stands still says nothing of the usual step
    if "steps" in state:
        state["steps"] = steps = torch.cat([state["steps"], step[None]])[-_KEPT:]
        usual = steps[-_RECENT:].quantile(0.5).minimum(steps.quantile(0.5))
        bound = (1 + _SLACK * (clip - 1)) * usual
    else:
        lengths = norms(round.updates)
        short = lengths[lengths > 0].quantile(0.25, interpolation="lower")
        bound = clip * short.maximum(norms(round.model) / _FIRST)
        state["steps"] = step.minimum(bound)[None]
    return float(shrinkage(step, bound))


def _step(round: Round, kept: Tensor, scales: Tensor) -> Tensor:
    weights = torch.zeros_like(scales)
    weights[kept] = cap_claims(round.sizes[kept], round.claimed[kept])
    return norms((scales * weights / weights.sum()).to(round.updates.dtype) @ round.updates)
