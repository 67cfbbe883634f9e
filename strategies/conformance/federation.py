"""A few clients that learn four classes, with a defense between them and FedAvg."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from strategies.defense import Defense
from strategies.guard import Guard
from strategies.network import Network
from strategies.operations.findings import Finding
from strategies.operations.reporter import Reporter
from strategies.operations.sites import Sites
from strategies.replies.codec import decode, encode
from strategies.replies.reply import Reply

State = dict[str, Tensor]
Data = tuple[Tensor, Tensor]
Tampering = Callable[[int, Tensor], Tensor]  # from a client's number and its honest update

CLIENTS = range(12)
_FEATURES, _CLASSES = 6, 4


def plain() -> nn.Module:
    return nn.Sequential(nn.Linear(_FEATURES, 8), nn.Tanh(), nn.Linear(8, _CLASSES))


def with_batch_norm() -> nn.Module:
    return nn.Sequential(nn.Linear(_FEATURES, 8), nn.BatchNorm1d(8), nn.Linear(8, _CLASSES))


def with_frozen_layer() -> nn.Module:
    return nn.Sequential(nn.Linear(_FEATURES, _FEATURES).requires_grad_(False), plain())


def with_tied_weights() -> nn.Module:
    first, second = nn.Linear(_FEATURES, _FEATURES), nn.Linear(_FEATURES, _FEATURES)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second, nn.Linear(_FEATURES, _CLASSES))


def samples(seed: int, count: int = 24) -> Data:
    centres = torch.randn(_CLASSES, _FEATURES, generator=torch.Generator().manual_seed(0))
    labels = torch.arange(count) % _CLASSES
    noise = torch.randn(count, _FEATURES, generator=torch.Generator().manual_seed(1 + seed))
    return centres[labels] + 0.7 * noise, labels


def two_attackers(client: int, update: Tensor) -> Tensor:
    return -3 * update if client in (3, 7) else update


class Outcome(NamedTuple):
    findings: list[Finding]
    model: Mapping[str, bytes]


class Federation:
    def __init__(self, defense: Defense, build: Callable[[], nn.Module] = plain) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.module = build()
        self.model = _encoded(self.module.state_dict())
        self.number = 0
        self.start_with(defense)

    def start_with(self, defense: Defense) -> None:
        """Go on with a new server, as after a restart."""
        network = Network.copy_of(self.module, samples(0)[0]) if defense.needs_model() else None
        if network:
            defense.rehearse(network)
        sites = Sites(None, None)
        self.guard = Guard(
            defense=defense,
            sites=sites,
            reporter=Reporter(sites, None, {}, watch=False),
            model=self.module,
            network=network,
            buffers=None,
            sizes={},
            seed=0,
            watch=False,
            max_reply_bytes=None,
        )

    @property
    def state(self) -> State:
        return _decoded(self.model)

    def play(self, clients: Iterable[int] = CLIENTS, tamper: Tampering = two_attackers) -> Outcome:
        """One round, whose replies arrive in the order of `clients`."""
        self.number += 1
        self.guard.broadcast(self.model)
        self.guard.prepare(self.number)
        replies = [self._reply(client, tamper) for client in clients]
        shares = self.guard.screen_training(self.number, replies, quorum=1)
        weights = [share.weight for share in shares]
        mean = {
            key: encode(np.average([decode(each.arrays[key]) for each in shares], 0, weights))
            for key in (self.model if shares else ())
        }
        self.model = dict(self.guard.restore(mean))
        return Outcome(self.guard.reporter.findings["train"], self.model)

    def _reply(self, client: int, tamper: Tampering) -> Reply:
        local = copy.deepcopy(self.module)
        local.load_state_dict(_decoded(self.guard.sent.encoded))
        inputs, labels = samples(1000 * self.number + client)
        trained = [each for each in local.parameters() if each.requires_grad]
        with torch.enable_grad():
            gradients = torch.autograd.grad(cross_entropy(local(inputs), labels), trained)
        for each, gradient in zip(trained, gradients, strict=True):
            each.data += tamper(client, -0.3 * gradient)
        # As large as Flower's own ids, which fit no signed 64-bit integer.
        return Reply(2**63 + 17 * client, 20 + client, arrays=_encoded(local.state_dict()))


def _encoded(state: Mapping[str, Tensor]) -> dict[str, bytes]:
    return {key: encode(value.numpy()) for key, value in state.items()}


def _decoded(encoded: Mapping[str, bytes]) -> State:
    return {key: torch.from_numpy(decode(data).copy()) for key, data in encoded.items()}
