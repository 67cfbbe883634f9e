"""SynGen: synthetic data on which training retraces the global model's trajectory."""

from collections.abc import Mapping
from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy, one_hot

from strategies.network import Network
from strategies.options import Options, by_name
from strategies.parts.scoring import Probes
from strategies.round import Round


class SynGen(Options):
    """SafeFL's Algorithm 1, with Adam on the distance relative to the trajectory's own step."""

    name = "adam"

    iterations: PositiveInt = 60
    steps: PositiveInt | None = None  # the paper's delta; 15, or 3/5 of a shorter trajectory
    optimizer: Literal["adam", "sgd"] = "adam"
    lr: PositiveFloat = 0.005
    inner_lr: PositiveFloat = 0.3
    relative: bool = True
    input_scale: NonNegativeFloat = 0.01
    label_scale: NonNegativeFloat = 10.0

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
            reached = _train(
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


@torch.enable_grad()
def check_second_derivative(network: Network) -> None:
    """SynGen differentiates through training, which some layers do not allow."""
    own = dict(network.module.named_parameters())
    network = network.taking({name: tuple(value.shape) for name, value in own.items()})
    start = torch.cat([value.detach().flatten() for value in own.values()])
    inputs = torch.zeros(
        2, *network.input_shape, dtype=network.dtype, device=network.device, requires_grad=True
    )
    try:
        reached = _train(
            network, {}, start, Probes(inputs, torch.arange(2, device=network.device)), 1, 0.1
        )
        torch.autograd.grad(reached.sum(), inputs)
    except RuntimeError as error:
        raise ValueError(
            f"SafeFL needs the model's second derivative ({error}); "
            "GAN authentication needs only the first."
        ) from error


def _train(
    network: Network,
    buffers: Mapping[str, Tensor],
    start: Tensor,
    probes: Probes,
    steps: int,
    lr: float,
) -> Tensor:
    """Gradient descent from `start`, differentiable with respect to the probes."""
    held = network.on_batch_statistics(buffers)
    parameters = start.clone().requires_grad_()
    # The fused attention kernels have no second derivative.
    with sdpa_kernel(SDPBackend.MATH), network.differentiable():
        for _ in range(steps):
            loss = cross_entropy(network.logits(parameters, held, probes.inputs), probes.labels)
            (gradient,) = torch.autograd.grad(loss, parameters, create_graph=True)
            parameters = parameters - lr * gradient
    return parameters


SYNGENS = by_name(SynGen, LiteralSynGen)
