"""Attacks whose updates have honest lengths and are all different."""

from typing import Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from attacks.attack import Attack
from attacks.backdoors.learning import clean_gradient, some
from attacks.turn import Memory, Turn
from attacks.view import Buffers
from strategies.log import logger

OURS = "This project"
_ROOM = 99  # validation admits 100 times the global model's statistic, or its square for variances
_LARGEST = 1e30  # a forged variance grows from round to round, and must not overflow


class HiddenPush(Attack):
    """Each adds the team's push up the loss to its own honest update, and keeps that length."""

    name = "hidden-push"
    citation = OURS
    needs = "its own data"
    deviations = ("In each round one attacker takes the gradient, for the whole team.",)

    strength: PositiveFloat = 2.0
    """The push's length, in multiples of the honest update's, before their sum is shortened."""
    samples: PositiveInt = 256
    """The most samples that the gradient is taken on."""

    def learn(self, turn: Turn) -> Memory:
        gradient = clean_gradient(some(turn.data, self.samples, turn), turn)
        return {"push": normalize(gradient.nan_to_num(), dim=0)}

    def distort(self, update: Tensor, turn: Turn) -> Tensor:
        length = update.norm()
        pushed = update + self.strength * length * turn.memory.get("push", 0)
        return length * normalize(pushed, dim=0)


class ForgedBuffers(Attack):
    """Send honest parameters with false BatchNorm statistics, which validation still admits."""

    name = "forged-buffers"
    citation = OURS
    needs = "its own data, and a model with running statistics"
    deviations = ("On a model without running statistics it does nothing, and logs a warning.",)

    strength: PositiveFloat = 5.0
    """The deviations by which each mean moves, or the factor on each deviation."""
    statistic: Literal["mean", "variance"] = "mean"
    """What is forged. A mean moves the same way for all attackers and in all rounds."""

    def learn(self, turn: Turn) -> Memory:
        """The size of each of the global model's statistics, which validation measures by."""
        sizes = {
            name: value.abs().max().clamp_min(1).cpu()
            for name, value in turn.model.named_buffers(remove_duplicate=False)
            if name.endswith(("running_mean", "running_var"))
        }
        if not sizes and not turn.memory:
            logger.warning(
                "forged-buffers does nothing, since the model has no running statistics. "
                "Choose one with BatchNorm, such as resnet20."
            )
        return sizes or {"warned": torch.tensor(True)}

    def distort_buffers(self, buffers: Buffers, turn: Turn) -> Buffers:
        forged, random = dict(buffers), turn.team_random()
        for name in sorted(buffers.keys() & turn.memory.keys()):
            value, size = buffers[name], float(turn.memory[name])
            if self.statistic == "variance" and name.endswith("var"):
                forged[name] = (value * self.strength**2).clamp_max(min(_ROOM**2 * size, _LARGEST))
            elif self.statistic == "mean" and name.endswith("mean"):
                deviation = buffers[name.removesuffix("mean") + "var"].sqrt()
                signs = torch.from_numpy(random.choice([-1, 1], value.shape))
                moved = value + self.strength * signs * deviation
                forged[name] = moved.clamp(-_ROOM * size, _ROOM * size)
        return forged
