"""Divide and Conquer."""

from math import ceil

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt

from strategies.defense import Filter
from strategies.defenses.bounded import Bounded
from strategies.round import Decision, Round


class DnC(Bounded, Filter):
    """Drops the updates that reach furthest along the round's direction of greatest variance."""

    name = "dnc"
    citation = "Shejwalkar and Houmansadr, NDSS 2021"
    needs = "n >= 2f + 1"
    deviations = (
        "Survivors count by size; rule.weighted=false gives the paper's plain mean.",
        "Coordinates that no client has changed, such as frozen ones, are never sampled.",
    )

    coordinates: PositiveInt = 10_000
    """How many are sampled, b."""
    iterations: PositiveInt = 1
    """How many samples of coordinates a client must pass."""
    fraction: PositiveFloat = 1.0
    """Each sample drops this many times f clients, c."""

    def decide(self, round: Round) -> Decision:
        if reason := self.hopeless(round):
            return self.aggregate(round, round.same_verdict(False, reason))
        drop = min(len(round) - 1, ceil(self.fraction * self.assumed(len(round)) - 1e-9))
        random = np.random.default_rng(round.generator().initial_seed())
        moved = np.flatnonzero(round.updates.numpy().any(axis=0))
        passed, worst = torch.ones(len(round), dtype=torch.bool), torch.zeros(len(round))
        for _ in range(self.iterations):
            columns = np.sort(random.choice(moved, min(self.coordinates, len(moved)), False))
            sample = round.updates[:, torch.from_numpy(columns)].double()
            sample -= sample.mean(dim=0)
            # The top eigenvector of the small n x n matrix gives the same projections as the SVD.
            variances, directions = torch.linalg.eigh(sample @ sample.T)
            scores = variances[-1] * directions[:, -1] ** 2
            passed[scores.argsort(stable=True)[len(round) - drop :]] = False
            worst = torch.maximum(worst, scores)
        reason = f"outlier score {{score}} is {{not}}among the {len(round) - drop} lowest"
        return self.aggregate(round, round.verdicts(passed, worst, reason))
