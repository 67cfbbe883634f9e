"""Shejwalkar and Houmansadr's attacks: push the mean update as far as a limit allows."""

from abc import abstractmethod
from typing import Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from attacks.attack import Collusion, Intelligence
from attacks.search import most_harmful
from attacks.untargeted.statistical import UPDATES
from attacks.view import View

_DIRECTION = (
    "The best direction depends on the data and the defense, so try all three. The deviation, "
    "which the authors subtract from CIFAR-10's gradients, is added to updates, which point the "
    "other way."
)
_EXACT = "The largest push is solved for exactly, where the paper searches for it."


class Push(Collusion):
    citation = "Shejwalkar and Houmansadr, NDSS 2021"

    direction: Literal["mean", "sign", "deviation"] = "mean"
    """Push against the mean update, against its signs, or along each coordinate's deviation."""

    def heading(self, visible: Tensor) -> Tensor:
        """The unit vector to push along. Updates without a deviation are pushed back."""
        deviation, mean = torch.std_mean(visible, dim=0, correction=0)
        if self.direction == "deviation" and deviation.any():
            return normalize(deviation, dim=0)
        return -normalize(mean.sign() if self.direction == "sign" else mean, dim=0)


class _Bounded(Push):
    needs = UPDATES

    strength: PositiveFloat = 1.0
    """The share of the largest push that is used."""

    @abstractmethod
    def reach(self, centred: Tensor, heading: Tensor) -> Tensor:
        """The length of the largest push, given the updates less their mean."""

    def observe(self, view: View) -> Intelligence:
        mean, heading = view.visible.mean(dim=0), self.heading(view.visible)
        reach = self.reach((view.visible - mean).double(), heading.double())
        return {"update": mean + self.strength * float(reach) * heading}


class MinMax(_Bounded):
    """All send an update that is no further from any visible one than those are from each other."""

    name = "min-max"
    deviations = (_EXACT, _DIRECTION)

    def reach(self, centred: Tensor, heading: Tensor) -> Tensor:
        gram = centred @ centred.T
        squares, along = gram.diagonal(), centred @ heading
        diameter = (squares[:, None] + squares - 2 * gram).max()  # squared
        return (along + (along**2 - squares + diameter).clamp_min(0).sqrt()).min()


class MinSum(_Bounded):
    """All send an update whose squared distances to the visible ones add up as one of theirs do."""

    name = "min-sum"
    deviations = (
        _EXACT,
        _DIRECTION,
        "The limit is the largest sum of any visible update. The authors' code takes the smallest, "
        "which is limit=smallest.",
    )

    limit: Literal["largest", "smallest"] = "largest"
    """Which visible update's sum is matched."""

    def reach(self, centred: Tensor, heading: Tensor) -> Tensor:
        # A point's sum grows with its distance from the mean, and with nothing else.
        distances = torch.linalg.vector_norm(centred, dim=1)
        return distances.max() if self.limit == "largest" else distances.min()


class Adaptive(Push):
    """Try pushes on a copy of the defense in use, and send the one that moves its result most."""

    name = "adaptive"
    needs = f"the defense with its state, and {UPDATES}"
    deviations = (
        "The paper has one objective for each rule, and SafeFL names none for filters. Here one "
        "serves all: how far the aggregate moves along the push, if any colluder is accepted.",
        "The search brackets the best push before it bisects. The authors' code cannot go past "
        "twice its first guess.",
        "If the defense rejects every common update, each colluder pushes its own honest update "
        "in a second search. If that fails too, they send those updates unchanged.",
        _DIRECTION,
    )

    strength: PositiveFloat = 1000.0
    """The longest push, in multiples of the visible updates' typical distance from their mean."""
    trials: PositiveInt = 12
    """The most pushes that a search tries. Each costs one decision of the defense."""

    def observe(self, view: View) -> list[Intelligence]:
        mean, heading = view.visible.mean(dim=0), self.heading(view.visible)
        push = heading * (view.visible.std(dim=0, correction=0).norm() or mean.norm())
        for origins in (mean.expand_as(view.own), view.own):
            if factor := self._search(view, origins, push, mean):
                break
        return [{"update": origin + factor * push} for origin in origins]

    def _search(self, view: View, origins: Tensor, push: Tensor, mean: Tensor) -> float:
        def harm(factor: float) -> float | None:
            accepted, update = view.rehearse(origins + factor * push)
            return float((update - mean).double() @ push.double()) if accepted.any() else None

        return most_harmful(harm, ceiling=self.strength, trials=self.trials)
