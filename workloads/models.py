"""The models. Each takes the shape of one input and the number of classes."""

from collections.abc import Callable
from math import prod

import torch
from torch import nn

from workloads.resnets import ChannelsLast, resnet18, resnet20

Shape = tuple[int, ...]

_SMALL = 16  # images below this side would shrink to nothing without padding


def _stage(inputs: int, outputs: int, kernel: int, padding: int) -> list[nn.Module]:
    # Pooling before the ReLU gives the same values with a quarter of the work.
    # Rounding down would blind the model to the image's last rows and columns.
    pool = nn.MaxPool2d(2, ceil_mode=True)
    return [nn.Conv2d(inputs, outputs, kernel, padding=padding), pool, nn.ReLU()]


def _classifier(stages: list[nn.Module], shape: Shape, *widths: int) -> nn.Module:
    layers = [ChannelsLast(), *stages, nn.Flatten()]
    width = nn.Sequential(*layers)(torch.zeros(1, *shape)).shape[1]
    for next_width in widths:
        layers += [nn.Linear(width, next_width), nn.ReLU()]
        width = next_width
    return nn.Sequential(*layers[:-1])


def mlp(shape: Shape, classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(), nn.Linear(prod(shape), 64), nn.ReLU(), nn.Linear(64, classes)
    )


def cnn(shape: Shape, classes: int) -> nn.Module:
    """SafeFL's Table 8."""
    padding = 1 if min(shape[1:]) < _SMALL else 0
    return _classifier(
        [*_stage(shape[0], 30, 3, padding), *_stage(30, 5, 3, padding)], shape, 100, classes
    )


def lenet5(shape: Shape, classes: int) -> nn.Module:
    """LeNet-5 with ReLU and max pooling; 28 pixels are padded to its 32."""
    side = min(shape[1:])
    stages = [
        *_stage(shape[0], 6, 5, 2 if side < 32 else 0),
        *_stage(6, 16, 5, 2 if side < _SMALL else 0),
    ]
    return _classifier(stages, shape, 120, 84, classes)


Factory = Callable[[Shape, int], nn.Module]

IMAGE_MODELS: dict[str, Factory] = {
    "cnn": cnn,
    "lenet5": lenet5,
    "resnet20": resnet20,
    "resnet18": resnet18,
}
MODELS: dict[str, Factory] = {"mlp": mlp, **IMAGE_MODELS}
