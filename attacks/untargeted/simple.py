"""The untargeted attacks that the GAN paper tests."""

from typing import Literal

import torch
from pydantic import PositiveFloat
from torch import Tensor

from attacks.attack import Attack, Collusion, Intelligence
from attacks.turn import Turn
from attacks.view import View
from workloads.datasets import Samples

_GAN_PAPER = "as in the GAN defense's paper (arXiv 2503.20884)"


class SignFlip(Attack):
    """Train honestly, then send the update times minus `strength`."""

    name = "sign-flip"
    citation = f"Karimireddy et al., 2021, {_GAN_PAPER}"
    needs = "its own data"
    deviations = ("The update is negated, not the weights.",)

    strength: PositiveFloat = 5.0
    """The factor on the negated update."""

    def distort(self, update: Tensor, turn: Turn) -> Tensor:
        return -self.strength * update


class LabelFlip(Attack):
    """Train on wrong labels, then send the update times `strength`."""

    name = "label-flip"
    citation = f"Tolpegin et al., ESORICS 2020, {_GAN_PAPER}"
    needs = "its own data"
    deviations = (
        "Every class is flipped and the update is boosted, as in the GAN defense's paper. "
        "Tolpegin et al. flip one class to another, without a boost.",
    )

    strength: PositiveFloat = 4.0
    """The factor on the update; 1 is pure data poisoning."""
    mapping: Literal["next", "reverse"] = "next"
    """Class y of C becomes y + 1, with the last going to 0 (next), or C - 1 - y (reverse)."""

    def poison(self, batch: Samples, turn: Turn) -> Samples:
        classes, labels = turn.dataset.num_classes, batch.labels
        flipped = (labels + 1) % classes if self.mapping == "next" else classes - 1 - labels
        return Samples(batch.inputs, flipped)

    def distort(self, update: Tensor, turn: Turn) -> Tensor:
        return self.strength * update


class Noise(Collusion):
    """All send the same update: one attacker's honest one plus uniform noise."""

    name = "noise"
    citation = f"Random noise, {_GAN_PAPER}"
    needs = "its own data"
    deviations = (
        "The paper's appendix adds uniform noise to the update, which is the default. Its main "
        "text sends normal noise in place of the update, which is distribution=normal.",
    )

    strength: PositiveFloat = 0.5
    """The bound of the uniform noise, or the deviation of the normal noise."""
    distribution: Literal["uniform", "normal"] = "uniform"
    """Uniform noise is added to the update; normal noise replaces it."""

    def observe(self, view: View) -> Intelligence:
        return {"update": view.own[0]}

    def craft(self, intelligence: Intelligence, turn: Turn) -> Tensor:
        random, size = turn.team_random(turn.round), len(turn.start)
        if self.distribution == "normal":
            return self.strength * torch.from_numpy(random.standard_normal(size, "float32"))
        noise = 2 * torch.from_numpy(random.random(size, "float32")) - 1
        return intelligence["update"] + self.strength * noise
