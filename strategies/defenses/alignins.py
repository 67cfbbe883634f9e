"""AlignIns."""

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from strategies.defense import Filter
from strategies.parts.geometry import blocks, cosines_with, norms, shrinkage
from strategies.round import Decision, Round


class AlignIns(Filter):
    """Keeps updates whose direction and signs are usual, and clips them to their median norm."""

    name = "alignins"
    citation = "Xu, Zhang and Hu, CVPR 2025"
    needs = "3 clients"
    deviations = (
        "Where all clients have the same value, none stands out; the authors' code divides by 0.",
        "Coordinates that tie with a client's last large one count as large, unless they are 0.",
    )
    min_clients = 3

    sparsity: float = Field(0.3, gt=0, le=1)
    """The share of each update's coordinates, the largest, whose signs are compared."""
    direction_radius: PositiveFloat = 1.0
    """How many deviations from the median the cosine with the global model may lie."""
    sign_radius: PositiveFloat = 1.0
    """The same for the share of signs that agree with the majority's."""

    def decide(self, round: Round) -> Decision:
        if len(round) < self.min_clients:
            return self.stand_down(round)
        direction = _from_median(cosines_with(round.updates, round.model))
        signs = _from_median(sign_agreement(round.updates, self.sparsity))
        scores = torch.maximum(direction / self.direction_radius, signs / self.sign_radius)
        verdicts = round.verdicts(
            scores < 1,
            scores,
            lambda row: (
                f"{{not}}aligned: its direction is {direction[row]:.3g} and its signs are "
                f"{signs[row]:.3g} deviations from the median"
            ),
        )
        lengths = norms(round.updates)
        scales = shrinkage(lengths, lengths[scores < 1].median())
        return self.aggregate(round, verdicts, weights=torch.ones(len(round)), scales=scales)


def sign_agreement(updates: Tensor, sparsity: float) -> Tensor:
    """For each update, the share of its largest coordinates that have the majority's sign."""
    majority = torch.cat([block.sign().sum(dim=0).sign() for block in blocks(updates)]).numpy()
    count = max(1, int(sparsity * updates.shape[1]))
    shares = []
    for update in updates.numpy():
        sizes = np.abs(update)
        large = (sizes >= np.partition(sizes, -count)[-count]) & (sizes > 0)
        agreeing = int(np.count_nonzero(large & (update * majority > 0)))
        shares.append(agreeing / max(1, int(np.count_nonzero(large))))
    return torch.tensor(shares, dtype=torch.float64)


def _from_median(values: Tensor) -> Tensor:
    return (values - values.quantile(0.5)).abs() / values.std(correction=0).clamp_min(1e-12)
