"""Training that can itself be differentiated, to learn the data that it runs on."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy

from strategies.network import Network
from strategies.parts.scoring import Probes


@torch.enable_grad()
def check_second_derivative(network: Network, defense: str) -> None:
    """Some layers do not allow what `train_on` needs."""
    network.require_float_inputs()
    own = dict(network.module.named_parameters())
    network = network.taking({name: tuple(value.shape) for name, value in own.items()})
    start = torch.cat([value.detach().flatten() for value in own.values()])
    inputs = torch.zeros(
        2, *network.input_shape, dtype=network.dtype, device=network.device, requires_grad=True
    )
    try:
        reached = train_on(
            network, {}, start, Probes(inputs, torch.arange(2, device=network.device)), 1, 0.1
        )
        torch.autograd.grad(reached.sum(), inputs)
    except RuntimeError as error:
        raise ValueError(
            f"{defense} needs the model's second derivative ({error}); "
            "GAN authentication needs only the first."
        ) from error


def train_on(
    network: Network,
    buffers: Mapping[str, Tensor],
    start: Tensor,
    probes: Probes,
    steps: int,
    lr: float | Tensor,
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
