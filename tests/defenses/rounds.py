"""Builds rounds from plain numbers, or from real training of a small classifier."""

import copy

import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from strategies.network import Network
from strategies.round import Round


def round_of(updates, sizes=None, **fields):
    updates = torch.as_tensor(updates, dtype=torch.float32)
    updates = updates.reshape(len(updates), -1)
    count = len(updates)
    defaults = {
        "number": 1,
        "node_ids": tuple(range(count)),
        "model": torch.zeros(updates.shape[1]),
        "sizes": torch.tensor(sizes or [1] * count, dtype=torch.float64),
        "claimed": torch.zeros(count, dtype=torch.bool),
        "buffers": {},
        "shapes": {"weight": (1, updates.shape[1])},
        "client_buffers": ({},) * count,
    }
    return Round(updates=updates, **defaults | fields)


def accepted(decision):
    return [each.node_id for each in decision.verdicts if each.accepted]


class Federation:
    """Eight clients learn three classes; the last two send their update times -10."""

    def __init__(self, net=None, shape=(6,), device=None):
        self.random = torch.Generator().manual_seed(0)
        self.net = net or seeded(
            lambda: nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 3))
        )
        self.centres = torch.randn(3, *shape, generator=self.random)
        shapes = {name: tuple(value.shape) for name, value in self.net.named_parameters()}
        self.network = Network.copy_of(self.net, torch.zeros(1, *shape), device).taking(shapes)
        self.number = 0

    def next_round(self, attack=True):
        self.number += 1
        updates, buffers = zip(*(self._train() for _ in range(8)), strict=True)
        updates = torch.stack(updates)
        updates[6:] *= -10 if attack else 1
        return round_of(
            updates,
            number=self.number,
            model=parameters_to_vector(self.net.parameters()).detach(),
            buffers=dict(self.net.named_buffers()),
            client_buffers=buffers,
            network=self.network,
            shapes=self.network.shapes,
        )

    def play(self, defense, attack=True):
        round = self.next_round(attack)
        decision = defense.decide(round)
        if accepted(decision):
            vector_to_parameters(round.model + decision.combined(round), self.net.parameters())
        return decision

    def _train(self):
        local = copy.deepcopy(self.net)
        labels = torch.arange(60) % 3
        inputs = self.centres[labels] + 0.7 * torch.randn(
            60, *self.centres.shape[1:], generator=self.random
        )
        gradients = torch.autograd.grad(
            cross_entropy(local(inputs), labels), list(local.parameters())
        )
        return -0.2 * torch.cat([each.flatten() for each in gradients]), dict(local.named_buffers())


def seeded(build):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return build()
