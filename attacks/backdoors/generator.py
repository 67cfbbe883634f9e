"""IBA's generator, which gives each input a trigger of its own."""

from math import prod

import torch
from torch import Tensor, nn

_WIDTH = 16


class TriggerGenerator(nn.Module):
    """An autoencoder whose output has the input's shape and lies between -1 and 1."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.images = len(shape) == 3
        # Convolutions alone could not tell one place in a blank background from another.
        self.offset = nn.Parameter(torch.zeros(shape))
        if self.images:
            self.body = nn.Sequential(
                nn.Conv2d(shape[0], _WIDTH, 3, stride=2, padding=1),
                nn.LeakyReLU(),
                nn.Conv2d(_WIDTH, _WIDTH, 3, stride=2, padding=1),
                nn.LeakyReLU(),
                nn.ConvTranspose2d(_WIDTH, shape[0], 4, stride=4),
            )
        else:
            self.body = nn.Sequential(
                nn.Flatten(),
                nn.Linear(prod(shape), 4 * _WIDTH),
                nn.LeakyReLU(),
                nn.Linear(4 * _WIDTH, prod(shape)),
            )

    def forward(self, inputs: Tensor) -> Tensor:
        made = self.body(inputs.float())
        made = made[..., : inputs.shape[2], : inputs.shape[3]] if self.images else made
        return (made.reshape(inputs.shape) + self.offset).tanh().to(inputs.dtype)
