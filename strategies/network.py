"""Runs a private copy of the user's model on any vector of parameters."""

import copy
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.modules.batchnorm import _BatchNorm


class Unsuited(ValueError):
    """A fault found in a rehearsal, which knows its own remedy."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)

    def __str__(self) -> str:
        return " ".join(self.args)


@dataclass(frozen=True)
class Network:
    """A classifier in evaluation mode, whose parameters come from outside on each call."""

    module: nn.Module
    input_shape: tuple[int, ...]
    num_classes: int
    dtype: torch.dtype
    device: torch.device
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    @classmethod
    def copy_of(
        cls, model: nn.Module | None, example_input: Tensor | None, device: str | None = None
    ) -> Self:
        """Copy `model`, after checking that it classifies inputs like the example."""
        if model is None or example_input is None:
            raise ValueError(
                "This defense runs the model: pass model= (a torch module) "
                "and example_input= (one batch; zeros will do)."
            )
        if not isinstance(example_input, Tensor | np.ndarray):
            raise ValueError(
                "example_input= is one tensor, such as torch.zeros(1, 3, 32, 32), "
                f"not a {type(example_input).__name__}."
            )
        example = torch.as_tensor(example_input)
        module = copy.deepcopy(model).to(device=device).eval()
        place = next(module.parameters()).device
        shape = tuple(example.shape[1:])
        try:
            with torch.no_grad():
                output = module(torch.zeros(2, *shape, dtype=example.dtype, device=place))
        except Exception as error:
            raise ValueError(
                f"The model fails on example_input of shape {tuple(example.shape)} and "
                f"{example.dtype}. Pass a batch as the model takes it, batch axis first ({error})."
            ) from error
        if not isinstance(output, Tensor) or output.ndim != 2 or output.shape[1] < 2:
            raise ValueError(
                "This defense needs a classifier that returns logits of shape [batch, classes], "
                "with two classes or more."
            )
        return cls(module, shape, output.shape[1], example.dtype, place)

    def require_float_inputs(self) -> None:
        if not self.dtype.is_floating_point:
            raise ValueError(f"Synthetic inputs must be floats, not {self.dtype}.")

    def taking(self, shapes: Mapping[str, tuple[int, ...]]) -> Self:
        """The same network, for vectors that hold these parameters in this order."""
        return replace(self, shapes=shapes)

    def logits(
        self, parameters: Tensor, buffers: Mapping[str, Tensor | None], inputs: Tensor
    ) -> Tensor:
        held = self._placed(parameters, buffers)
        return functional_call(self.module, held, (inputs,))  # type: ignore[arg-type]

    def loaded(self, parameters: Tensor, buffers: Mapping[str, Tensor]) -> nn.Module:
        """A module of its own with these values, to be trained."""
        module = copy.deepcopy(self.module)
        module.load_state_dict(self._placed(parameters, buffers), strict=False)
        trained = {id(self._tensors[name]) for name in self.shapes.keys() - self._frozen}
        for original, own in zip(self.module.parameters(), module.parameters(), strict=True):
            own.requires_grad_(id(original) in trained)
        return module.train()

    def vector_of(self, module: nn.Module) -> Tensor:
        state = module.state_dict()
        return torch.cat([state[name].flatten() for name in self.shapes]).cpu()

    def on_batch_statistics(self, buffers: Mapping[str, Tensor]) -> dict[str, Tensor | None]:
        """`buffers` without running statistics, which makes BatchNorm use the batch's own."""
        running = [
            f"{prefix}.{statistic}".removeprefix(".")
            for prefix, layer in self.module.named_modules(remove_duplicate=False)
            if isinstance(layer, _BatchNorm) and layer.track_running_stats
            for statistic in ("running_mean", "running_var")
        ]
        return {**buffers, **dict.fromkeys(running)}

    def differentiable(self) -> AbstractContextManager[None]:
        """cuDNN refuses gradients through recurrent layers in evaluation mode."""
        recurrent = any(isinstance(layer, nn.RNNBase) for layer in self.module.modules())
        return torch.backends.cudnn.flags(enabled=False) if recurrent else nullcontext()

    def _placed(
        self, parameters: Tensor, buffers: Mapping[str, Tensor | None]
    ) -> dict[str, Tensor | None]:
        pieces = parameters.to(self.device).split([prod(shape) for shape in self.shapes.values()])
        # Of tied weights the last one wins, as it does when a client loads the model.
        tied: dict[int, tuple[str, Tensor | None]] = {}
        for (name, shape), piece in zip(self.shapes.items(), pieces, strict=True):
            own = self._tensors[name]
            value = piece.view(shape).to(own.dtype)
            tied[id(own)] = name, value.detach() if name in self._frozen else value
        for name, buffer in buffers.items():
            own = self._tensors[name]
            tied[id(own)] = name, None if buffer is None else buffer.to(own, non_blocking=True)
        return dict(tied.values())

    @cached_property
    def _tensors(self) -> dict[str, Tensor]:
        return self.module.state_dict(keep_vars=True)

    @cached_property
    def _frozen(self) -> set[str]:
        frozen = {name for name in self.shapes if not self._tensors[name].requires_grad}
        # A model frozen as a whole was switched off for inference; clients still train it.
        return frozen if len(frozen) < len(self.shapes) else set()
