"""What a team of colluders knows of a round, once everyone has trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from torch import Tensor

from attacks.turn import Memory

Buffers = dict[str, Tensor]


class Outcome(NamedTuple):
    """What the defense would make of a round."""

    accepted: Tensor  # [f] whether each colluder gets through
    update: Tensor  # [d] the aggregate


class Rehearse(Protocol):
    def __call__(self, updates: Tensor, buffers: Sequence[Buffers] | None = None) -> Outcome:
        """Try the colluders' updates, [f, d] or one [d] for all, on a copy of the defense."""


@dataclass(frozen=True)
class View:
    round: int
    model: Tensor  # [d] the global model's trainable parameters
    visible: Tensor  # [n, d] the honest updates, or without full knowledge all colluders' own
    own: Tensor  # [f, d] this team's updates after `train` and `distort`
    visible_buffers: Sequence[Buffers]
    own_buffers: Sequence[Buffers]
    clients: int  # in this round
    attackers: int  # among them, of all teams
    full_knowledge: bool
    memory: Memory
    rehearse: Rehearse
