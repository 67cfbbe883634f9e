"""A model's parameters as one vector, laid out as the server lays out an update."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


def _parameters(model: nn.Module) -> dict[str, nn.Parameter]:
    """As in a state dict: frozen ones too, and a tied one under each of its names."""
    named = model.named_parameters(remove_duplicate=False)
    return {name: each for name, each in named if each.is_floating_point()}


def to_vector(state: Mapping[str, Tensor], model: nn.Module) -> Tensor:
    """The parameters in `state`, which is a state dict of a model like `model`."""
    return torch.cat([state[name].flatten().cpu() for name in _parameters(model)])


def from_vector(vector: Tensor, model: nn.Module) -> dict[str, Tensor]:
    parameters = _parameters(model)
    pieces = vector.split([each.numel() for each in parameters.values()])
    return {
        name: piece.view(each.shape).to(each.dtype)
        for (name, each), piece in zip(parameters.items(), pieces, strict=True)
    }
