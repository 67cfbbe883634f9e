"""FLAME."""

from dataclasses import replace
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from strategies.defense import Filter
from strategies.parts.clustering import hdbscan
from strategies.parts.geometry import cosines, gram, norms, shrinkage
from strategies.round import Decision, Round


class FLAME(Filter):
    """Keeps the majority cluster by cosine distance, clips it to the median norm, adds noise."""

    name = "flame"
    citation = "Nguyen et al., USENIX Security 2022"
    needs = "3 clients"
    deviations = (
        "Buffers get no noise, nor do layers that no accepted client has changed. Tied weights get "
        "the same noise.",
        "It rejects nearly half of the clients even when nobody attacks. That is the method.",
    )
    min_clients = 3

    noise: NonNegativeFloat = 0.001
    """The noise's standard deviation, as a multiple of the median norm (lambda)."""
    compare: Literal["models", "updates"] = "models"
    """What the cosines are taken of."""

    def decide(self, round: Round) -> Decision:
        if len(round) < self.min_clients:
            return self.stand_down(round)
        products = gram(round.updates, round.model if self.compare == "models" else None)
        distances = 1 - cosines(products)
        members = hdbscan(distances.numpy(), len(round) // 2 + 1, min_samples=1) >= 0
        lengths = norms(round.updates)
        bound = lengths.quantile(0.5)
        reason = f"{{not}}in the majority cluster ({members.sum()} of {len(round)})"
        decision = self.aggregate(
            round,
            round.verdicts(members, distances.quantile(0.5, dim=1), reason),
            weights=torch.ones(len(round)),
            scales=shrinkage(lengths, bound),
        )
        return replace(decision, noise=_noise(round, decision, self.noise * float(bound)))


def _noise(round: Round, decision: Decision, deviation: float) -> Tensor:
    noise, random = torch.zeros_like(round.model), round.generator()
    layers = (
        round.layers(each).values() for each in (noise, round.model, decision.combined(round))
    )
    drawn: list[tuple[Tensor, Tensor]] = []
    for layer, values, update in zip(*layers, strict=True):
        if not update.any():
            continue
        layer.normal_(0, deviation, generator=random)
        if values.min() < values.max():  # equal layers are tied, unless they start as a constant
            layer.copy_(next((own for other, own in drawn if torch.equal(other, values)), layer))
            drawn.append((values, layer))
    return noise
