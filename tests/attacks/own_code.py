"""Models, data and methods as a user might write them."""

import random
import threading
from typing import ClassVar

import torch
from pydantic import PrivateAttr
from torch import nn

from attacks.public import Attack, Backdoor, Collusion
from strategies.defense import Filter


class Awkward(nn.Module):
    """BatchNorm, dropout, and frozen, tied and unused weights."""

    def __init__(self, input_shape, num_classes):
        super().__init__()
        self.frozen = nn.Linear(torch.Size(input_shape).numel(), 8).requires_grad_(False)
        self.norm, self.dropout = nn.BatchNorm1d(8), nn.Dropout(0.2)
        self.first, self.second, self.unused = (nn.Linear(8, 8) for _ in range(3))
        self.second.weight = self.first.weight
        self.head = nn.Linear(8, num_classes)

    def forward(self, inputs):
        hidden = self.dropout(self.norm(self.frozen(inputs.flatten(1))))
        return self.head(self.second(self.first(hidden).relu()))


def reader():
    return nn.Sequential(nn.EmbeddingBag(20, 8, sparse=True), nn.Linear(8, 2))


def _split(inputs, classes):
    labels = torch.arange(len(inputs)) % classes
    return (inputs[:41], labels[:41]), (inputs[41:], labels[41:])


def table():
    return _split(torch.randn(60, 5), 2)


def colour():
    return _split(torch.rand(60, 3, 9, 21), 3)


def tokens():
    return _split(torch.randint(20, (60, 6)), 2)


class Jitter(Attack):
    size: float = 1

    def distort(self, update, turn):
        return update + self.size * torch.randn_like(update)


class Counter(Attack):
    """Sends the number of rounds in which its team has learned, and forgets how in round 3."""

    def learn(self, turn):
        count = turn.memory.get("count", torch.tensor(0.0)) + 1
        return {"count": count * torch.nan if turn.round == 3 else count}

    def distort(self, update, turn):
        return turn.memory["count"].expand_as(update)


class Statistics(Attack):
    def distort_buffers(self, buffers, turn):
        return {"norm.running_mean": torch.full((8,), 7.0)}


class Shaped(Collusion, Backdoor):
    """Halves each colluder's poisoned update, and notes what the rehearsal promised."""

    promises: ClassVar[list] = []

    def observe(self, view):
        buffers = {"norm.running_mean": torch.full((8,), 7.0)}
        self.promises.append(view.rehearse(view.own / 2, [buffers] * len(view.own)))
        return [{"update": own / 2, **buffers} for own in view.own]


class Unfinished(Collusion):
    pass


class Moody(Filter):
    """Admits updates within twice the median length, keeps count, and draws at random."""

    decisions: ClassVar[list] = []

    def decide(self, round):
        self.decisions.append((round.number, int(self._state.get("count", 0)), random.random()))
        self._state["count"] = self._state.get("count", torch.tensor(0)) + 1
        norms = round.updates.norm(dim=1)
        return self.aggregate(round, round.verdicts(norms <= 2 * norms.median(), norms, "norm"))


class Locked(Moody):
    _lock = PrivateAttr()

    def decide(self, round):
        self._lock = threading.Lock()
        return super().decide(round)
