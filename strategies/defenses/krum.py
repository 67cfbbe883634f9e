"""Krum and Multi-Krum."""

from typing import ClassVar

import torch
from torch import Tensor

from strategies.defense import Filter, Mean
from strategies.defenses.bounded import Bounded
from strategies.parts.geometry import squared_distances
from strategies.round import Decision, Round


def krum_scores(distances: Tensor, attackers: int) -> Tensor:
    """Each row's sum over its n - f - 2 nearest others, and over one at least."""
    nearest = distances.sort(dim=1).values
    return nearest[:, 1 : 1 + max(1, len(distances) - attackers - 2)].sum(dim=1)  # 0 is itself


class MultiKrum(Bounded, Filter):
    """Keeps the n - f updates with the least squared distance to their n - f - 2 nearest others."""

    name = "multi-krum"
    citation = "Blanchard et al., NeurIPS 2017"
    needs = "n >= 2f + 3"
    deviations: ClassVar[tuple[str, ...]] = (
        "Updates are scored once, not again after each pick.",
        "Survivors count by size, as in Flower; rule.weighted=false gives the paper's plain mean.",
    )
    spare = 3

    def decide(self, round: Round) -> Decision:
        if reason := self.hopeless(round):
            return self.aggregate(round, round.same_verdict(False, reason))
        assumed = self.assumed(len(round))
        scores = krum_scores(squared_distances(round.updates), assumed)
        keep = self._keep(len(round), assumed)
        best = torch.zeros(len(round), dtype=torch.bool)
        best[scores.argsort(stable=True)[:keep]] = True
        reason = f"Krum score {{score}} is {{not}}among the {keep} lowest"
        return self.aggregate(round, round.verdicts(best, scores, reason))

    def _keep(self, clients: int, assumed: int) -> int:
        return clients - assumed

    def _least_useful(self) -> int:
        return 1 if isinstance(self.rule, Mean) else 0


class Krum(MultiKrum):
    """Keeps only the update with the least squared distance to its n - f - 2 nearest others."""

    name = "krum"
    deviations = ("Its verdicts reject all clients but one.",)

    def _keep(self, clients: int, assumed: int) -> int:
        return 1
