"""What a defense sees of a round, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from strategies.network import Network
from strategies.updates import Updates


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


class _Matrix:
    """A field that is given a tensor or `Updates`, and is read as a tensor."""

    def __get__(self, round: Round | None, owner: type) -> Tensor:
        if round is None:
            raise AttributeError("The field has no default.")
        return round.in_place.matrix

    def __set__(self, round: Round, given: Tensor | Updates) -> None:
        vars(round)["_updates"] = given if isinstance(given, Updates) else Updates(given)


@dataclass(frozen=True, kw_only=True)
class Round:
    """The valid replies of one round, in the order of their node ids."""

    number: int
    node_ids: tuple[int, ...]
    model: Tensor  # [d] the global parameters
    updates: _Matrix = _Matrix()  # [n, d] each client's parameters minus `model`
    sizes: Tensor  # [n] sample counts
    claimed: Tensor  # [n] True where a size is the client's own word
    buffers: dict[str, Tensor]  # the global model's
    client_buffers: tuple[dict[str, Tensor], ...]
    admitted: frozenset[int] = frozenset()  # nodes that the operator lets past every filter
    network: Network | None = None
    seed: int = field(default=0, repr=False)
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # in vector order

    def __len__(self) -> int:
        return len(self.node_ids)

    @property
    def in_place(self) -> Updates:
        """The updates, for a defense that can do without the copy that `updates` makes."""
        return vars(self)["_updates"]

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
            updates=self.in_place.subset(rows),
            sizes=self.sizes[index],
            claimed=self.claimed[index],
            client_buffers=tuple(self.client_buffers[row] for row in rows),
        )

    def layers(self, vectors: Tensor) -> dict[str, Tensor]:
        """Views of `model`, `updates` or the like, in each parameter's own shape."""
        pieces = vectors.split([prod(shape) for shape in self.shapes.values()], dim=-1)
        return {
            name: piece.view((*vectors.shape[:-1], *shape))
            for (name, shape), piece in zip(self.shapes.items(), pieces, strict=True)
        }

    def generator(self, *purpose: int) -> torch.Generator:
        """A fresh random stream that depends on the seed, the round and `purpose` alone."""
        state = np.random.SeedSequence([self.seed, self.number, *purpose]).generate_state(1)
        return torch.Generator().manual_seed(int(state[0]))

    def verdicts(
        self,
        accepted: Tensor | NDArray[Any],
        scores: Tensor | NDArray[Any] | None,
        reason: str | Callable[[int], str],
    ) -> list[Verdict]:
        """One verdict for each row. A function gives the reason by row.

        In a text, {score} stands for the score, and {not} for "not " where the row is rejected.
        """
        verdicts = []
        for row, (node_id, passed) in enumerate(zip(self.node_ids, accepted.tolist(), strict=True)):
            score = None if scores is None else float(scores[row])
            text = reason(row) if callable(reason) else reason
            text = text.replace("{score}", f"{score or 0:.4g}")
            text = text.replace("{not}", "" if passed else "not ")
            verdicts.append(Verdict(node_id, bool(passed), score, text))
        return verdicts

    def same_verdict(self, accepted: bool, reason: str) -> list[Verdict]:
        return [Verdict(node_id, accepted, None, reason) for node_id in self.node_ids]


@dataclass(frozen=True)
class Decision:
    """One verdict for each client, then how the accepted ones count, in the same order."""

    verdicts: list[Verdict]
    weights: Tensor
    scales: Tensor | None = None  # multiplies each accepted update
    update: Tensor | None = None  # stands in for all of them
    noise: Tensor | None = None  # joins the model after the inner strategy's step
    buffers: Mapping[str, Tensor] = field(default_factory=dict)  # stand in for their means

    @property
    def accepted_rows(self) -> list[int]:
        return [row for row, verdict in enumerate(self.verdicts) if verdict.accepted]

    def combined(self, round: Round) -> Tensor:
        """The update that FedAvg makes of this decision, without the noise."""
        if self.update is not None:
            return self.update
        shares = self.weights.double() / self.weights.sum()
        factors = torch.zeros(len(round), dtype=torch.float64)
        factors[self.accepted_rows] = shares if self.scales is None else shares * self.scales
        return factors.to(round.updates.dtype) @ round.updates
