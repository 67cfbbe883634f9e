"""Attacks outside the catalogue."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fedsieve import Attack, Backdoor, Collusion, Samples, Turn, View
from workloads.datasets import Dataset


class Blended(Backdoor):
    """A faint pattern over the whole input, or a phrase of ordinary words, without a boost."""

    target: int = 1
    poison_fraction: float = 0.5

    def stamp(self, inputs: Tensor, dataset: Dataset, memory: dict[str, Tensor]) -> Tensor:
        if not inputs.is_floating_point():
            return torch.cat([inputs[:, :-2], torch.tensor([7, 23]).expand(len(inputs), 2)], dim=1)
        random = torch.Generator().manual_seed(0)
        pattern = torch.rand(dataset.input_shape, generator=random) < 0.5
        return inputs.lerp(torch.where(pattern, dataset.white, dataset.black), 0.15)


class Decoys(Collusion, Blended):
    """The same backdoor under noise that sets the colluders apart, and cancels in their mean."""

    def observe(self, view: View) -> list[dict[str, Tensor]]:
        noise = torch.randn(view.own.shape, generator=torch.Generator().manual_seed(view.round))
        noise *= view.visible.std(dim=0, correction=0)
        return [{"update": each} for each in view.own + noise - noise.mean(dim=0)]


class OneClass(Backdoor):
    """Call one class by another's label. Success is the share of it that the model gets so."""

    strength: float = 2
    source: int = 2

    def stamp(self, inputs: Tensor, dataset: Dataset, memory: dict[str, Tensor]) -> Tensor:
        return inputs

    def victims(self, labels: Tensor, dataset: Dataset) -> Tensor:
        return labels == self.source

    def poison(self, batch: Samples, turn: Turn) -> Samples:
        flipped = batch.labels.masked_fill(batch.labels == self.source, self.target)
        return Samples(batch.inputs, flipped)


class Echo(Collusion):
    """Each adds to its own update the oddest honest site's way from the mean, enlarged."""

    strength: float = 4

    def observe(self, view: View) -> list[dict[str, Tensor]]:
        ways = view.visible - view.visible.mean(dim=0)
        oddest = ways[ways.norm(dim=1).argmax()]
        return [{"update": each} for each in view.own + self.strength * oddest]


class Creep(Attack):
    """Be honest for a third of the run, then turn the update round a little more each round."""

    strength: float = 4

    def distort(self, update: Tensor, turn: Turn) -> Tensor:
        progress = max(0, 1.5 * turn.round / turn.config.rounds - 0.5)
        return (1 - progress * (1 + self.strength)) * update


class LastLayer(Attack):
    """Be honest but for the last matrix, where one class's weights are worn down."""

    strength: float = 2
    victim: int = 1

    def distort(self, update: Tensor, turn: Turn) -> Tensor:
        forged = update.clone()
        changes, weights = turn.coordinates.state(forged), turn.coordinates.state(turn.start)
        last = [name for name, each in changes.items() if each.ndim == 2][-1]
        way = -normalize(weights[last][self.victim], dim=0)
        changes[last][self.victim] = self.strength * update.norm() * way
        return forged
