"""Attacks that make a pixel pattern select the attacker's class."""

from abc import abstractmethod
from math import ceil

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor

from attacks.attack import Attack, Turn
from run_config import SettingsError
from workloads.datasets import Dataset, Samples

Pixels = list[tuple[int, int]]

_SMALL = 16  # on smaller images the published patterns do not fit, or lie on the subject


class Backdoor(Attack):
    """Sends its update times `strength`, by default the number of clients in a round."""

    target: NonNegativeInt

    @abstractmethod
    def trigger(self, side: int) -> Pixels: ...

    def distort(self, update: Tensor, turn: Turn) -> Tensor:
        return (self.strength or turn.clients_per_round) * update

    def backdoor_test(self, dataset: Dataset) -> Samples:
        if self.target >= dataset.num_classes:
            raise SettingsError(
                f"{self.name}: target must be a class from 0 to {dataset.num_classes - 1}."
            )
        others = dataset.test.inputs[dataset.test.labels != self.target]
        return self._stamp(others, self.trigger(others.shape[-1]), dataset)

    def _stamp(self, images: Tensor, pixels: Pixels, dataset: Dataset) -> Samples:
        stamped = images.clone()
        rows, columns = zip(*pixels, strict=True)
        stamped[..., rows, columns] = dataset.white
        return Samples(stamped, torch.full((len(images),), self.target))


class Scaling(Backdoor):
    """Bagdasaryan et al. (2020): train on each batch and on triggered copies of its samples."""

    name = "scaling"

    target: NonNegativeInt = 0
    poison_fraction: float = Field(1.0, gt=0, le=1)

    def trigger(self, side: int) -> Pixels:
        corner = side - (1 if side < _SMALL else 2)
        return [
            (corner, corner),
            (corner - 2, corner),
            (corner, corner - 2),
            (corner - 1, corner - 1),
        ]

    def poison(self, batch: Samples, turn: Turn) -> Samples:
        originals = batch.inputs[: ceil(self.poison_fraction * len(batch.inputs))]
        copies = self._stamp(originals, self.trigger(originals.shape[-1]), turn.dataset)
        return _joined(batch, copies)


class DBA(Backdoor):
    """Xie et al. (2020): four groups each plant a quarter of the trigger; the test uses all."""

    name = "dba"

    target: NonNegativeInt = 2
    poison_fraction: float = Field(20 / 64, gt=0, le=1)

    def pieces(self, side: int) -> list[Pixels]:
        if side < _SMALL:
            return [
                [(row, column), (row + 1, column)] for row in (0, 3) for column in (0, side - 1)
            ]
        return [[(row, start + step) for step in range(4)] for row in (0, 3) for start in (0, 6)]

    def trigger(self, side: int) -> Pixels:
        return [pixel for piece in self.pieces(side) for pixel in piece]

    def poison(self, batch: Samples, turn: Turn) -> Samples:
        # Fewer than four attackers share the four pieces out.
        own = self.pieces(batch.inputs.shape[-1])[turn.rank % 4 :: turn.team_size]
        count = ceil(self.poison_fraction * len(batch.inputs))
        piece = own[turn.random.integers(len(own))]
        return _joined(
            self._stamp(batch.inputs[:count], piece, turn.dataset), batch.select(slice(count, None))
        )


def _joined(first: Samples, second: Samples) -> Samples:
    return Samples(*map(torch.cat, zip(first, second, strict=True)))
