import numpy as np
import torch
from torch import nn

from attacks.coordinates import Coordinates
from attacks.turn import Turn
from attacks.view import View
from run_config import RunConfig
from workloads.datasets import Dataset, Samples


def dataset(inputs, labels, classes=8, black=0.0, white=3.0):
    samples = Samples(torch.as_tensor(inputs), torch.as_tensor(labels))
    return Dataset(samples, samples, classes, torch.as_tensor(black), torch.as_tensor(white))


def blank(*shape, **options):
    return dataset(torch.zeros(64, *shape), torch.arange(64) % 8, **options)


MNIST_LIKE = blank(1, 28, 28)


def linear(weights):
    weights = torch.tensor(weights, dtype=torch.float32)
    model = nn.utils.skip_init(nn.Linear, *weights.shape[::-1], bias=False)
    model.weight.data = weights
    return model


def turn(data=MNIST_LIKE, model=None, *, start=(0,), rank=0, team_size=4, client=0, **more):
    """`more` holds the round, the memory and the run's settings."""
    model = linear([start]) if model is None else model
    return Turn(
        round=more.pop("round", 1),
        memory=more.pop("memory", {}),
        config=RunConfig(**{"clients": 30, **more}),
        client=client,
        rank=rank,
        team_size=team_size,
        dataset=data,
        rows=torch.arange(len(data.train.labels)),
        model=model,
        start=Coordinates(model).vector(),
        random=np.random.default_rng(client),
        shuffling=np.random.default_rng(client),
    )


def view(visible, own=None, full_knowledge=True, rehearse=None):
    visible = torch.as_tensor(visible, dtype=torch.float32)
    own = visible[:1] if own is None else torch.tensor(own)
    model = torch.zeros(visible.shape[1])
    return View(1, model, visible, own, [], [], 10, 3, full_knowledge, {}, rehearse)


def lit(image):
    return {tuple(pixel) for pixel in (image[0] == 3).nonzero().tolist()}
