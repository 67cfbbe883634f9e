"""FedREDefense."""

from typing import Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from strategies.defense import Filter
from strategies.network import Network
from strategies.parts.scoring import Probes
from strategies.parts.unrolling import check_second_derivative, train_on
from strategies.round import Decision, Round, Verdict

_LEARNED = ("inputs", "logits", "rate")


class FedREDefense(Filter):
    """Drops updates that no training on a few synthetic samples can reproduce."""

    name = "fedredefense"
    citation = "Xie, Fang and Gong, ICML 2024"
    needs = "the model, with float inputs and a second derivative"
    deviations = (
        "The authors tune three SGD rates and the inner rate for each data set, and take up to "
        "2,000 iterations. Our defaults need no tuning: Adam, which their code offers too, and an "
        "inner rate that starts where the reconstruction is as long as the update. That rate is "
        "learned as a logarithm, and is for the plain cross-entropy.",
        "A verdict lasts one round, as SafeFL compares it. ban=true keeps the paper's permanent "
        "one.",
        "A client whose error is not a number is rejected, and the others are still judged.",
        "Buffers are no part of the error, and BatchNorm uses the synthetic batch's statistics.",
        "It looks for crafted updates. Training on poisoned data passes, and so does a zero "
        "update.",
    )
    runs_model = True

    threshold: PositiveFloat = 0.6
    """The squared error, relative to the update's squared length, that a client must get below."""
    iterations: PositiveInt = 100
    """The most steps of the search, for each client and round."""
    steps: PositiveInt = 5
    """The training steps in a reconstruction."""
    samples_per_class: PositiveInt = 1
    """Synthetic samples for each client and class. They carry over between rounds."""
    optimizer: Literal["adam", "sgd"] = "adam"
    """For the search; SGD has momentum 0.5."""
    input_lr: PositiveFloat = 0.1
    """The search's rate for the inputs."""
    label_lr: PositiveFloat = 0.1
    """The same for the labels' logits."""
    rate_lr: PositiveFloat = 0.1
    """The same for the logarithm of the inner rate."""
    ban: bool = False
    """Whether a rejected client stays rejected."""

    def rehearse(self, network: Network) -> None:
        super().rehearse(network)
        check_second_derivative(network, self.name)

    def decide(self, round: Round) -> Decision:
        return self.aggregate(round, [self._judge(round, row) for row in range(len(round))])

    def _judge(self, round: Round, row: int) -> Verdict:
        node = round.node_ids[row]
        if f"banned.{node}" in self._state:
            return Verdict(node, False, None, f"banned since round {self._state[f'banned.{node}']}")
        error = self._least_error(round, row)
        passed = error < self.threshold
        if self.ban and not passed:
            self._state[f"banned.{node}"] = torch.tensor(round.number)
        reason = f"reconstruction error {error:.3g} is {'' if passed else 'not '}below"
        return Verdict(node, passed, min(error, 1e6), f"{reason} {self.threshold:g}")

    @torch.enable_grad()
    def _least_error(self, round: Round, row: int) -> float:
        network, node = round.network, round.node_ids[row]
        assert network is not None
        start, update = round.model.to(network.device), round.updates[row].to(network.device)
        if not update.any():
            return 0
        known = [self._state.get(f"{name}.{node}") for name in _LEARNED]
        learned = [
            each.to(network.device, copy=True).requires_grad_()
            for each in [each for each in known if each is not None] or self._fresh(round, row)
        ]
        inputs, logits, rate = learned
        groups = [
            {"params": [each], "lr": lr}
            for each, lr in zip(learned, (self.input_lr, self.label_lr, self.rate_lr), strict=True)
        ]
        adam = self.optimizer == "adam"
        optimizer = torch.optim.Adam(groups) if adam else torch.optim.SGD(groups, momentum=0.5)
        least = torch.inf
        for _ in range(self.iterations):
            probes = Probes(inputs, logits.softmax(dim=1))
            reached = train_on(network, round.buffers, start, probes, self.steps, rate.exp())
            error = (reached - start - update).square().sum() / update.square().sum()
            if not error.isfinite():  # so the client's next round starts afresh
                for name in _LEARNED:
                    self._state.pop(f"{name}.{node}", None)
                return least
            least = min(least, error.item())
            if least < self.threshold:
                break
            optimizer.zero_grad()
            error.backward(inputs=learned)
            optimizer.step()
        for name, each in zip(_LEARNED, learned, strict=True):
            self._state[f"{name}.{node}"] = each.detach().cpu()
        return least

    def _fresh(self, round: Round, row: int) -> list[Tensor]:
        network = round.network
        assert network is not None
        size = self.samples_per_class * network.num_classes
        inputs = torch.randn(size, *network.input_shape, generator=round.generator())
        inputs, logits = inputs.to(network.dtype), torch.zeros(size, network.num_classes)
        probes = Probes(inputs.to(network.device), logits.softmax(dim=1).to(network.device))
        start = round.model.to(network.device)
        gradient = (train_on(network, round.buffers, start, probes, 1, 1.0) - start).detach().cpu()
        rate = round.updates[row].norm() / gradient.norm().clamp_min(1e-12) / self.steps
        return [inputs, logits, rate.log()]
