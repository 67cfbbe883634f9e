"""The ways in which colluders can carry a push, and the search among them."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import inf, isfinite
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from attacks.evasion.layers import dealt, unsketched
from attacks.search import most_harmful
from attacks.view import View
from run_config import random_stream


class Move(NamedTuple):
    """The colluders send `origins` plus a factor times `ways`."""

    origins: Tensor  # [f, d]
    ways: Tensor  # [f, d], or [d] for all

    def at(self, factor: float) -> Tensor:
        return self.origins + factor * self.ways


def moves(view: View, push: Tensor, disguise: float) -> dict[str, Move]:
    """All by name. At a factor of 1, a way is about as long as a usual update."""
    own, shapes, seed = view.own, view.memory["shapes"], int(view.memory["seed"])
    deviation, mean = torch.std_mean(view.visible, dim=0, correction=0)
    length, nothing = view.visible.norm(dim=1).median(), torch.zeros_like(own)

    def sized(ways: Tensor) -> Tensor:
        return length * normalize(ways, dim=-1)

    stream = random_stream(seed, "disguise", view.round)
    noise = deviation * torch.from_numpy(stream.standard_normal(own.shape, "float32"))
    noise = disguise * sized(noise - noise.mean(dim=0))
    chosen = torch.arange(len(own))[:, None] == view.round % len(own)
    return {
        "dealt": Move(own, sized(dealt(push, shapes, len(own)))),
        "noisy": Move(nothing, sized(sized(push) + noise)),
        "unsketched": Move(nothing, sized(sized(unsketched(push, shapes, seed)) + disguise * own)),
        "spread": Move(own - own.mean(dim=0), sized(push)),
        "lone": Move(own, chosen * sized(push)),
        "mean": Move(mean.expand_as(own), sized(push)),
        "signs": Move(mean.expand_as(own), deviation * push.sign()),
    }


def best_updates(
    view: View,
    moves: Sequence[Move],
    harm: Callable[[Tensor], float],
    *,
    ceiling: float,
    trials: int,
) -> Tensor:
    """Try each move once, then tune the most harmful, or the first if all were rejected.

    `harm` judges an aggregate. If nothing gets through, the updates stay honest.
    """

    @cache
    def tried(place: int, factor: float) -> float:
        accepted, update = view.rehearse(moves[place].at(factor))
        return value if accepted.any() and isfinite(value := harm(update)) else -inf

    start = min(1.0, ceiling)
    first = [tried(place, start) for place in range(min(len(moves), trials))]
    best = first.index(max(first))
    factor = most_harmful(
        partial(tried, best), ceiling=ceiling, start=start, trials=trials - len(first) + 1
    )
    return moves[best].at(factor) if factor else view.own
