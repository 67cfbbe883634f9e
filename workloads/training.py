"""A client's local training, and the test of a model."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.sgd import sgd

from run_config import RunConfig
from workloads.datasets import Samples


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
            yield from rows[random.permutation(len(rows))].split(config.batch_size)

    steps = config.local_steps or config.local_epochs * math.ceil(len(rows) / config.batch_size)
    return map(data.select, islice(passes(), steps))


def train(model: nn.Module, batches: Iterable[Samples], config: RunConfig, round: int) -> float:
    """Take one SGD step for each batch; return the mean loss."""
    model.train()
    parameters = [each for each in model.parameters() if each.requires_grad]
    device = parameters[0].device
    momenta: list[Tensor | None] = [None] * len(parameters)
    losses = []
    for inputs, labels in batches:
        loss = cross_entropy(model(inputs.to(device)), labels.to(device))
        gradients = list(torch.autograd.grad(loss, parameters))
        # The functional form: an Optimizer object imports torch's compiler, which takes seconds.
        with torch.no_grad():
            sgd(
                list(parameters),
                gradients,
                momenta,
                lr=learning_rate(config, round),
                momentum=config.momentum,
                nesterov=config.nesterov,
                weight_decay=config.weight_decay,
                dampening=0,
                maximize=False,
            )
        losses.append(loss.item())
    return sum(losses) / len(losses)


@torch.no_grad()
def accuracy(model: nn.Module, samples: Samples) -> float:
    model.eval()
    device = next(model.parameters()).device
    logits = torch.cat([model(batch.to(device)) for batch in samples.inputs.split(128)]).cpu()
    # argmax would read an overflowed row as a vote for class 0.
    right = (logits.argmax(dim=1) == samples.labels) & ~logits.isnan().any(dim=1)
    return int(right.sum()) / len(right)
