"""A client's local training, and the test of a model."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from run_config import RunConfig, random_stream
from workloads.datasets import Samples
from workloads.graphs import Loss, replayed_steps
from workloads.layers import is_plain, layers_of, set_training
from workloads.optimizers import Optimizer
from workloads.process import seeded
from workloads.transfers import sent

_TEST_BATCH, _TEST_BATCH_ON_CUDA = 128, 2048
_TEST_VALUES = 1 << 21  # the larger batch shrinks to hold no more than this


def learning_rate(config: RunConfig, round: int) -> float:
    rate = config.lr * min(1, round / max(1, config.lr_warmup_rounds))
    if config.lr_schedule == "step":
        return rate * 0.5 ** max(
            0, math.ceil((round - config.lr_decay_start) / config.lr_decay_every)
        )
    if config.lr_schedule == "cosine":
        return rate * (1 + math.cos(math.pi * (round - 1) / config.rounds)) / 2
    return rate


def local_batches(
    data: Samples, rows: Tensor, config: RunConfig, random: np.random.Generator
) -> Iterator[Samples]:
    """One round's batches from these rows, shuffled anew on each pass."""

    def passes() -> Iterator[Tensor]:
        while True:
            order = torch.from_numpy(random.permutation(len(rows)))
            yield from rows[order].split(config.batch_size)

    return map(data.select, islice(passes(), steps_on(len(rows), config)))


def steps_on(samples: float, config: RunConfig) -> int:
    """How many batches a client with this many samples takes in a round."""
    return config.local_steps or config.local_epochs * math.ceil(samples / config.batch_size)


def classification_loss(model: nn.Module, batch: Samples) -> Tensor:
    return cross_entropy(model(batch.inputs), batch.labels)


def train(
    model: nn.Module,
    batches: Iterable[Samples],
    config: RunConfig,
    round: int,
    *,
    client: int = 0,
    loss: Loss = classification_loss,
    after_step: Callable[[], None] = lambda: None,
) -> float:
    """Take one step for each batch; return the mean loss. `client` seeds the model's dropout."""
    device, layers, losses = next(model.parameters()).device, layers_of(model), []
    with (
        seeded(random_stream(config.seed, "dropout", round, client), device),
        _steps(model, config, learning_rate(config, round), loss) as step,
    ):
        for inputs, labels in batches:
            set_training(layers, len(labels))
            losses.append(step(Samples(sent(inputs, device), sent(labels, device))))
            after_step()
    return sum(torch.stack(losses).tolist()) / len(losses)


def _steps(
    model: nn.Module, config: RunConfig, lr: float, loss: Loss
) -> AbstractContextManager[Callable[[Samples], Tensor]]:
    if loss is classification_loss and _is_plain_on_cuda(model):
        return replayed_steps(model, config, lr, loss)
    optimizer = Optimizer(model, config, lr)
    return nullcontext(lambda batch: optimizer.step(loss(model, batch)))


def _is_plain_on_cuda(model: nn.Module) -> bool:
    return next(model.parameters()).is_cuda and is_plain(model)


@torch.no_grad()
def predict(model: nn.Module, inputs: Tensor) -> Tensor:
    """Each input's class, or -1 where the output is NaN, which argmax would read as class 0."""
    model.eval()
    device = next(model.parameters()).device
    size = _TEST_BATCH
    if _is_plain_on_cuda(model):
        size = max(size, min(_TEST_BATCH_ON_CUDA, _TEST_VALUES // math.prod(inputs.shape[1:])))
    with seeded(random_stream(0, "predict"), device):  # some models draw even when tested
        logits = torch.cat([model(sent(batch, device)) for batch in inputs.split(size)]).cpu()
    return logits.argmax(dim=1).masked_fill(logits.isnan().any(dim=1), -1)


def accuracy(model: nn.Module, samples: Samples) -> float:
    return int((predict(model, samples.inputs) == samples.labels).sum()) / len(samples.labels)
