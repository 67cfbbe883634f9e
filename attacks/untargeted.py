"""Attacks on the model's accuracy."""

from statistics import NormalDist
from typing import Literal

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from attacks.attack import Attack, Collusion, Intelligence, Turn


class SignFlip(Attack):
    """Train honestly, then send the update times minus `strength`."""

    name = "sign-flip"

    strength: PositiveFloat = 5.0

    def distort(self, update: Tensor, turn: Turn) -> Tensor:
        return -self.strength * update


class Lie(Collusion):
    """A Little Is Enough (Baruch et al., 2019): all send the mean plus `strength` deviations."""

    name = "lie"

    def observe(
        self, visible: Tensor, clients: int, attackers: int, full_knowledge: bool
    ) -> Intelligence:
        deviation, mean = torch.std_mean(visible, dim=0, correction=0)
        return {"update": mean + (self.strength or lie_z(clients, attackers)) * deviation}

    def craft(self, intelligence: Intelligence, model: Tensor, turn: Turn) -> Tensor:
        return intelligence["update"]


def lie_z(clients: int, attackers: int) -> float:
    """The paper's z, or its code's 1.5 where the formula is not positive and finite."""
    honest, supporters = clients - attackers, clients // 2 + 1 - attackers
    if supporters < 1 or 2 * supporters >= honest:
        return 1.5
    return NormalDist().inv_cdf((honest - supporters) / honest)


class Trim(Collusion):
    """Fang et al. (2020): in each coordinate, a random value just past the honest extreme.

    With full knowledge it is up to `strength` times past the extreme of the weights or of the
    updates, as `on` says. With partial knowledge it is 3 to 4 deviations from the mean, times
    half of `strength`.
    """

    name = "trim"

    strength: float = Field(2.0, ge=1)
    on: Literal["weights", "updates"] = "weights"

    def observe(
        self, visible: Tensor, clients: int, attackers: int, full_knowledge: bool
    ) -> Intelligence:
        mean = visible.mean(dim=0)
        against = torch.where(mean > 0, -1.0, 1.0)
        if full_knowledge:
            edge = torch.where(mean > 0, visible.amin(dim=0), visible.amax(dim=0))
            return {"edge": edge, "against": against}
        step = against * visible.std(dim=0, correction=0) * self.strength / 2
        return {"edge": mean + 3 * step, "width": step}

    def craft(self, intelligence: Intelligence, model: Tensor, turn: Turn) -> Tensor:
        edge, width = intelligence["edge"], intelligence.get("width")
        if width is None:
            value = edge + model if self.on == "weights" else edge
            outward = value * intelligence["against"] > 0
            width = torch.where(outward, value * self.strength, value / self.strength) - value
        return edge + width * torch.from_numpy(turn.random.random(len(edge), dtype="float32"))
