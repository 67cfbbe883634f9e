"""Trains a copy of the global model on the server's own samples."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from math import ceil
from typing import Annotated, Any

import torch
from pydantic import BeforeValidator, PlainValidator
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import TensorDataset

from strategies.network import Network, Unsuited


def _tensor(given: Any) -> Tensor:
    try:
        return torch.as_tensor(given).detach().cpu()
    except TypeError, ValueError, RuntimeError:
        raise ValueError(f"Pass a tensor or a NumPy array, not a {type(given).__name__}.") from None


def _pair(given: Any) -> Any:
    pair = given.tensors if isinstance(given, TensorDataset) else given
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ValueError(
            "Pass (inputs, labels): two tensors or NumPy arrays, or a TensorDataset of the two."
        )
    return pair


Batch = Annotated[Tensor, PlainValidator(_tensor)]
Labelled = Annotated[tuple[Batch, Batch], BeforeValidator(_pair)]


def require_inputs_of(network: Network, inputs: Tensor) -> None:
    if not inputs.ndim or not len(inputs) or inputs.shape[1:] != network.input_shape:
        raise Unsuited(
            f"The server's samples have the shape {tuple(inputs.shape)}.",
            f"Pass a batch of inputs of the shape {network.input_shape}, like example_input.",
        )
    if not inputs.isfinite().all():
        raise Unsuited(
            "The server's samples hold NaN or infinite values.",
            "Make them finite, as the clients do with theirs.",
        )


def shuffled_batches(
    samples: int, batch_size: int, steps: int, random: torch.Generator
) -> Iterator[Tensor]:
    """Row numbers, pass after pass. A pass is cut evenly, as BatchNorm fails on one sample."""
    parts = max(1, min(ceil(samples / batch_size), samples // 2))
    passes = (torch.randperm(samples, generator=random).tensor_split(parts) for _ in count())
    return islice((rows for each in passes for rows in each), steps)


@torch.enable_grad()
def fit(
    module: nn.Module,
    network: Network,
    data: tuple[Tensor, Tensor],
    batches: Iterable[Tensor],
    optimizer: torch.optim.Optimizer,
    random: torch.Generator,
    before_step: Callable[[int], None] = lambda step: None,
) -> None:
    """One step of cross-entropy for each batch. `before_step` may alter gradients and rates."""
    inputs, labels = data[0].to(network.device, network.dtype), data[1].to(network.device).long()
    gpus = [network.device] if network.device.type == "cuda" else []
    seed = int(torch.randint(2**62, (), generator=random))
    with torch.random.fork_rng(gpus):  # dropout knows only the global generators
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        for step, rows in enumerate(batches):
            optimizer.zero_grad()
            cross_entropy(module(inputs[rows]), labels[rows]).backward()
            before_step(step)
            optimizer.step()
