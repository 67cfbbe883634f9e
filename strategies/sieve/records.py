"""What is kept of each client: the running mean of its deviations, and its count of rounds."""

import torch
from torch import Tensor

from strategies.round import Round
from strategies.sieve.calibration import Cohort
from strategies.sieve.kinds import LASTING

_MEMORY = 0.8
_MOST = 2  # times the limit that one round can count, so that a reformed client is back in four
_SAMPLED = 1.25  # the known clients, as a multiple of the round's
_SUSPECT = 0.35  # what a single rejection for a blatant update leaves behind
_KNOWN = 100  # times a round's clients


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


def rounds_served(round: Round, state: dict[str, Tensor]) -> Tensor:
    """Each client's earlier rounds. The new count and this round's number join the state."""
    keys = [f"rounds.{node}" for node in round.node_ids]
    served = [int(state[key][0]) if key in state else 0 for key in keys]
    for key, count in zip(keys, served, strict=True):
        state[key] = torch.tensor([count + 1, round.number])
    return torch.tensor(served)


def forget_the_absent(round: Round, state: dict[str, Tensor]) -> None:
    """Those away longest become newcomers again, so that ever-new ids cannot fill the memory."""
    keys = [key for key in state if key.startswith("rounds.")]
    if len(keys) > (room := _KNOWN * max(10, len(round))):
        for key in sorted(keys, key=lambda key: (int(state[key][1]), key))[: -room * 9 // 10]:
            del state[key], state[key.replace("rounds", "record")]


def excess(deviations: Tensor, limits: Tensor) -> Tensor:
    """All kinds together, where 1 is the limit. Several small signs add up as one large one."""
    return (deviations.clamp_min(0) / limits).norm(dim=1)


def _records(nodes: tuple[int, ...], state: dict[str, Tensor]) -> Tensor:
    return torch.stack([state.get(key, torch.zeros_like(LASTING)) for key in _keys(nodes)])


def _keys(nodes: tuple[int, ...]) -> list[str]:
    return [f"record.{node}" for node in nodes]
