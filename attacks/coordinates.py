"""What an attack may move: a model's trainable parameters, as one vector."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from workloads.transfers import sent


class Coordinates:
    """Frozen parameters are left out, and tied ones count once."""

    def __init__(self, model: nn.Module) -> None:
        self.parameters = {
            name: each for name, each in model.named_parameters() if each.requires_grad
        }
        first = {id(each): name for name, each in self.parameters.items()}
        self._aliases = {
            name: first[id(each)]
            for name, each in model.named_parameters(remove_duplicate=False)
            if each.requires_grad
        }

    def vector(self, state: Mapping[str, Tensor] | None = None) -> Tensor:
        """The values in this state dict, or else the model's own, on the CPU."""
        state = self.parameters if state is None else state
        values = torch.cat([state[name].detach().flatten() for name in self.parameters])
        return values.to("cpu", torch.promote_types(values.dtype, torch.float32))

    def state(self, vector: Tensor) -> dict[str, Tensor]:
        """The part of a state dict that holds this vector, with each name of a tied weight."""
        pieces = vector.split([each.numel() for each in self.parameters.values()])
        shaped = {
            name: piece.view(each.shape).to(each.dtype)
            for (name, each), piece in zip(self.parameters.items(), pieces, strict=True)
        }
        return {alias: shaped[name] for alias, name in self._aliases.items()}

    @torch.no_grad()
    def assign(self, vector: Tensor) -> None:
        state = self.state(sent(vector, next(iter(self.parameters.values())).device))
        for name, each in self.parameters.items():
            each.copy_(state[name])
