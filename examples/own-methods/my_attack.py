"""An attack of your own: fedsieve run --attack examples/own-methods/my_attack.py:Confuse"""

import torch

from fedsieve import Attack, Samples, Turn


class Confuse(Attack):
    """Teach the model that one class is another, and boost the update."""

    name = "confuse"

    source: int = 1  # fields are options: --attack-options source=3,target=8
    target: int = 7
    strength: float = 2.0

    def poison(self, batch: Samples, turn: Turn) -> Samples:
        labels = torch.where(batch.labels == self.source, self.target, batch.labels)
        return Samples(batch.inputs, labels)

    def distort(self, update: torch.Tensor, turn: Turn) -> torch.Tensor:
        return self.strength * update
