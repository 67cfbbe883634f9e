"""Attacks that follow from the mean, the deviation or the extremes of the visible updates."""

from statistics import NormalDist
from typing import Literal

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from attacks.attack import Collusion, Intelligence
from attacks.turn import Turn
from attacks.view import View

UPDATES = "the honest updates, or with partial knowledge the colluders' own"


class Lie(Collusion):
    """A Little Is Enough: all send the mean update plus `strength` deviations."""

    name = "lie"
    citation = "Baruch et al., NeurIPS 2019"
    needs = UPDATES
    deviations = (
        "With f attackers among n clients and s = floor(n/2 + 1) - f, z is the normal quantile of "
        "(n - f - s) / (n - f): 0.52 for 30 of 100. Where that is not positive and finite, z is "
        "1.5, as in the authors' code.",
    )

    strength: PositiveFloat | None = None
    """The number of deviations; by default the paper's z."""

    def observe(self, view: View) -> Intelligence:
        deviation, mean = torch.std_mean(view.visible, dim=0, correction=0)
        return {"update": mean + (self.strength or lie_z(view.clients, view.attackers)) * deviation}


def lie_z(clients: int, attackers: int) -> float:
    """The paper's z, or its code's 1.5 where the formula is not positive and finite."""
    honest, supporters = clients - attackers, clients // 2 + 1 - attackers
    if supporters < 1 or 2 * supporters >= honest:
        return 1.5
    return NormalDist().inv_cdf((honest - supporters) / honest)


class IPM(Collusion):
    """Inner product manipulation: all send the mean update times minus `strength`."""

    name = "ipm"
    citation = "Xie et al., Fall of Empires, UAI 2020"
    needs = UPDATES
    deviations = (
        "No one factor suits every defense. The plain mean of n clients turns round only above "
        "(n - f) / f, for f attackers; a factor such as 0.1 merely slows it, but aims at Krum.",
    )

    strength: PositiveFloat = 10.0
    """The paper's epsilon."""

    def observe(self, view: View) -> Intelligence:
        return {"update": -self.strength * view.visible.mean(dim=0)}


class Trim(Collusion):
    """In each coordinate, a random value just past the honest extreme, against the mean update."""

    name = "trim"
    citation = "Fang et al., USENIX Security 2020"
    needs = UPDATES
    deviations = (
        "The extremes are those of the weights by default, a far larger change than those of the "
        "updates, which most public code uses.",
        "With partial knowledge, both forms draw from 3 to 4 deviations off the mean, times half "
        "of strength. A lone colluder then has no deviation, and sends its honest update.",
    )

    strength: float = Field(2.0, ge=1)
    """The paper's b: values lie up to this many times past the extreme."""
    on: Literal["weights", "updates"] = "weights"
    """Whose extremes are passed."""

    def observe(self, view: View) -> Intelligence:
        visible = view.visible
        mean = visible.mean(dim=0)
        against = torch.where(mean > 0, -1.0, 1.0)
        if view.full_knowledge:
            edge = torch.where(mean > 0, visible.amin(dim=0), visible.amax(dim=0))
            return {"edge": edge, "against": against}
        step = against * visible.std(dim=0, correction=0) * self.strength / 2
        return {"edge": mean + 3 * step, "width": step}

    def craft(self, intelligence: Intelligence, turn: Turn) -> Tensor:
        edge, width = intelligence["edge"], intelligence.get("width")
        if width is None:
            value = edge + turn.start if self.on == "weights" else edge
            outward = value * intelligence["against"] > 0
            width = torch.where(outward, value * self.strength, value / self.strength) - value
        return edge + width * torch.from_numpy(turn.random.random(len(edge), dtype="float32"))
