"""SynGen: synthetic data on which training retraces the global model's trajectory."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import one_hot

from strategies.options import Options, by_name
from strategies.parts.scoring import Probes
from strategies.parts.unrolling import train_on
from strategies.round import Round


class SynGen(Options):
    """SafeFL's Algorithm 1, with Adam on the distance relative to the trajectory's own step."""

    name = "adam"

    iterations: PositiveInt = 60
    """Outer steps."""
    steps: PositiveInt | None = None
    """The paper's delta: 15, or 3/5 of a trajectory shorter than 25."""
    optimizer: Literal["adam", "sgd"] = "adam"
    """The outer optimiser."""
    lr: PositiveFloat = 0.005
    """Its rate."""
    inner_lr: PositiveFloat = 0.3
    """Not in the paper. It is halved when training on the data diverges or overshoots."""
    relative: bool = True
    """Whether the distance is divided by the squared length of the trajectory's own step."""
    input_scale: NonNegativeFloat = 0.01
    """Inputs start as this times standard normal noise. Not in the paper."""
    label_scale: NonNegativeFloat = 10.0
    """Label logits start as this times a balanced one-hot. Not in the paper."""

    def span(self, trajectory_length: int) -> int:
        return self.steps or min(15, trajectory_length * 3 // 5)

    @torch.enable_grad()
    def synthesize(self, round: Round, trajectory: Tensor, size: int) -> tuple[Probes, Tensor]:
        """Return `size` probes, and each iteration's relative distance (1 is no progress)."""
        network, generator = round.network, round.generator()
        assert network is not None
        noise = torch.randn(size, *network.input_shape, generator=generator)
        classes = one_hot(torch.arange(size) % network.num_classes, network.num_classes)
        inputs = (self.input_scale * noise).to(network.device, network.dtype).requires_grad_()
        logits = (self.label_scale * classes).to(network.device).requires_grad_()
        descent = torch.optim.Adam if self.optimizer == "adam" else torch.optim.SGD
        optimizer = descent([inputs, logits], lr=self.lr)

        span, inner_lr = self.span(len(trajectory)), self.inner_lr
        starts = torch.randint(len(trajectory) - span, (self.iterations,), generator=generator)
        distances = []
        for first in starts.tolist():
            start, target = trajectory[[first, first + span]].to(network.device)
            if torch.equal(start, target):
                continue
            reached = train_on(
                network, round.buffers, start, Probes(inputs, logits.softmax(dim=1)), span, inner_lr
            )
            distance = (reached - target).square().sum()
            relative = distance / (start - target).square().sum()
            gradients = torch.autograd.grad(
                relative if self.relative else distance, [inputs, logits]
            )
            # Ending far beyond the start means that the inner rate is too high for this model.
            overshot = self.relative and relative > 2
            if overshot or not all(gradient.square().sum().isfinite() for gradient in gradients):
                inner_lr /= 2
                continue
            inputs.grad, logits.grad = gradients
            optimizer.step()
            distances.append(relative.item())
        return Probes(inputs.detach(), logits.detach().softmax(dim=1)), torch.tensor(distances)


class LiteralSynGen(SynGen):
    """Algorithm 1 as printed: plain gradient descent on the raw distance, from unit noise."""

    name = "literal"

    iterations: PositiveInt = 5000
    optimizer: Literal["adam", "sgd"] = "sgd"
    lr: PositiveFloat = 0.1
    inner_lr: PositiveFloat = 0.1
    relative: bool = False
    input_scale: NonNegativeFloat = 1.0


SYNGENS = by_name(SynGen, LiteralSynGen)
