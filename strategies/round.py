"""What a defense sees of a round, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from strategies.network import Network


class Verdict(NamedTuple):
    """The decision on one reply. `score` is in the defense's own unit, or None without one."""

    node_id: int
    accepted: bool
    score: float | None
    reason: str


def cap_claims(sizes: Tensor, claimed: Tensor) -> Tensor:
    """Lower a claimed size to the sum of all others, so that it counts for at most half."""
    largest = int(sizes.argmax())
    if len(sizes) == 1 or not claimed[largest]:
        return sizes
    capped = sizes.clone()
    capped[largest] = 0
    capped[largest] = torch.minimum(sizes[largest], capped.sum())
    return capped


@dataclass(frozen=True)
class Round:
    """The valid replies of one round, in the order of their node ids."""

    number: int
    node_ids: tuple[int, ...]
    model: Tensor  # [d] the global parameters
    updates: Tensor  # [n, d] each client's parameters minus `model`
    sizes: Tensor  # [n] sample counts
    claimed: Tensor  # [n] True where a size is the client's own word
    buffers: dict[str, Tensor]  # the global model's
    client_buffers: tuple[dict[str, Tensor], ...]
    admitted: frozenset[int] = frozenset()  # nodes that the operator lets past every filter
    network: Network | None = None
    seed: int = 0

    def __len__(self) -> int:
        return len(self.node_ids)

    @property
    def weights(self) -> Tensor:
        """Sample counts, capped among the clients that are still in the round."""
        return cap_claims(self.sizes, self.claimed)

    def subset(self, rows: Sequence[int]) -> Round:
        if len(rows) == len(self):
            return self
        index = torch.tensor(rows)
        return replace(
            self,
            node_ids=tuple(self.node_ids[row] for row in rows),
            updates=self.updates[index],
            sizes=self.sizes[index],
            claimed=self.claimed[index],
            client_buffers=tuple(self.client_buffers[row] for row in rows),
        )

    def generator(self) -> torch.Generator:
        """A fresh random stream that depends on the seed and the round alone."""
        state = np.random.SeedSequence([self.seed, self.number]).generate_state(1)
        return torch.Generator().manual_seed(int(state[0]))

    def same_verdict(self, accepted: bool, reason: str) -> list[Verdict]:
        return [Verdict(node_id, accepted, None, reason) for node_id in self.node_ids]


@dataclass(frozen=True)
class Decision:
    """One verdict for each client, then how the accepted ones count, in the same order."""

    verdicts: list[Verdict]
    weights: Tensor
    scales: Tensor | None = None  # multiplies each accepted update
    update: Tensor | None = None  # stands in for all of them
