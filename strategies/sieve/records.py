"""Each client's running mean of its deviations."""

import torch
from torch import Tensor

from strategies.sieve.calibration import Cohort
from strategies.sieve.kinds import LASTING

_MEMORY = 0.8
_MOST = 2  # times the limit that one round can count, so that a reformed client is back in four
_SAMPLED = 1.25  # the known clients, as a multiple of the round's
_SUSPECT = 0.35  # what a single rejection for a blatant update leaves behind


def cohort_of(nodes: tuple[int, ...], state: dict[str, Tensor]) -> Cohort:
    known = {key: value for key, value in state.items() if key.startswith("record.")}
    doubt = excess(_records(nodes, state), LASTING)
    sampled = len(known.keys() | _keys(nodes)) > _SAMPLED * len(nodes)
    # Most of the federation is honest, so its median record is. Most of a sample need not be.
    everyone = excess(torch.stack(list(known.values())), LASTING) if sampled else doubt
    limit = max(_SUSPECT if sampled else 1, 1.5 * float(everyone.median()))
    return Cohort(doubt, doubt <= max(limit, float(doubt.min())), sampled)


def recorded(nodes: tuple[int, ...], now: Tensor, state: dict[str, Tensor]) -> Tensor:
    """Add this round's deviations to the records, and return those. Little credit is banked."""
    bounded = now.clamp_min(-1) / (excess(now, LASTING) / _MOST).clamp_min(1)[:, None]
    records = bounded.lerp(_records(nodes, state), _MEMORY)
    state |= {key: row.clone() for key, row in zip(_keys(nodes), records, strict=True)}
    return records


def excess(deviations: Tensor, limits: Tensor) -> Tensor:
    """All kinds together, where 1 is the limit. Several small signs add up as one large one."""
    return (deviations.clamp_min(0) / limits).norm(dim=1)


def _records(nodes: tuple[int, ...], state: dict[str, Tensor]) -> Tensor:
    return torch.stack([state.get(key, torch.zeros_like(LASTING)) for key in _keys(nodes)])


def _keys(nodes: tuple[int, ...]) -> list[str]:
    return [f"record.{node}" for node in nodes]
