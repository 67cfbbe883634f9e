"""Turns images of whole numbers into standardised inputs."""

import torch

from workloads.datasets.dataset import Dataset, Request, Samples
from workloads.datasets.splits import at_most


def trimmed(samples: Samples, size: int | None) -> Samples:
    if size is None:
        return samples
    return samples.select(torch.from_numpy(at_most(size, len(samples.labels))))


def standardised(
    train: Samples, test: Samples, request: Request, classes: int, brightest: int = 255
) -> Dataset:
    """Images [N, C, H, W], scaled by each channel's mean and deviation in the training set."""
    train, test = trimmed(train, request.train_size), trimmed(test, request.test_size)
    moments = [_moments(channel) for channel in train.inputs.unbind(1)]

    def scale(samples: Samples) -> Samples:
        inputs = samples.inputs.to(torch.float32, memory_format=torch.contiguous_format)
        for channel, (mean, deviation) in zip(inputs.unbind(1), moments, strict=True):
            channel.sub_(mean).div_(deviation)
        return Samples(inputs, samples.labels.long())

    shape = (-1, 1, 1) if len(moments) > 1 else ()
    black, white = (
        torch.tensor([(level - mean) / deviation for mean, deviation in moments]).view(shape)
        for level in (0, brightest)
    )
    return Dataset(scale(train), scale(test), classes, black, white)


def _moments(channel: torch.Tensor) -> tuple[float, float]:
    # From counts of grey levels, since sums of floats would depend on the number of threads.
    shares = channel.flatten().bincount().double() / channel.numel()
    levels = torch.arange(len(shares)).double()
    mean = float(shares @ levels)
    return mean, float(shares @ (levels - mean) ** 2) ** 0.5 or 1.0
