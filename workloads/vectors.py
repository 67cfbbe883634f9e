"""A model's parameters as one vector."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


def to_vector(state: Mapping[str, Tensor], model: nn.Module) -> Tensor:
    """The parameters in `state`, which is a state dict of a model like `model`."""
    return torch.cat([state[name].flatten().cpu() for name, _ in model.named_parameters()])


def from_vector(vector: Tensor, model: nn.Module) -> dict[str, Tensor]:
    parameters = dict(model.named_parameters())
    pieces = vector.split([each.numel() for each in parameters.values()])
    return {
        name: piece.view(each.shape)
        for (name, each), piece in zip(parameters.items(), pieces, strict=True)
    }
