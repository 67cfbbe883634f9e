"""The residual networks of He et al. (2016), with BatchNorm."""

from itertools import pairwise, starmap

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, relu

_LARGEST_SMALL_IMAGE = 96


class ChannelsLast(nn.Module):
    """Convolution and pooling are much faster on a CPU in this memory order."""

    def forward(self, images: Tensor) -> Tensor:
        return images.to(memory_format=torch.channels_last)


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return layer


class _Block(nn.Module):
    """Its shortcut has no weights: the paper's option A, which it uses on CIFAR-10."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self._stride, self._added = outputs // inputs, outputs - inputs
        self.conv1, self.bn1 = _convolution(inputs, outputs, self._stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = _convolution(outputs, outputs), nn.BatchNorm2d(outputs)

    def forward(self, images: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(relu(self.bn1(self.conv1(images)))))
        if self._added:
            images = pad(
                images[..., :: self._stride, :: self._stride], (0, 0, 0, 0, 0, self._added)
            )
        return relu(residual + images)


def resnet20(shape: tuple[int, ...], classes: int) -> nn.Module:
    widths = [16] * 4 + [32] * 3 + [64] * 3
    return nn.Sequential(
        ChannelsLast(),
        _convolution(shape[0], 16),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        *starmap(_Block, pairwise(widths)),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, classes),
    )


def resnet18(shape: tuple[int, ...], classes: int) -> nn.Module:
    """torchvision's. Small images get the usual CIFAR stem: 3x3, with no stride or pooling."""
    from torchvision import models

    model = models.resnet18(num_classes=classes)
    if max(shape[1:]) <= _LARGEST_SMALL_IMAGE:
        model.conv1, model.maxpool = _convolution(shape[0], 64), nn.Identity()
    elif shape[0] != 3:
        model.conv1 = nn.Conv2d(shape[0], 64, 7, stride=2, padding=3, bias=False)
    return model
