"""A model of one's own. fedsieve passes the shape of one input and the number of classes."""

from torch import nn


def make_model(input_shape: tuple[int, ...], num_classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(input_shape[0], 32),
        nn.BatchNorm1d(32),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(32, num_classes),
    )
