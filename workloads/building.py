"""Builds a model from a factory, ours or the user's, and checks that it fits the data."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from math import prod
from typing import Any

import torch
from torch import Tensor, nn

from run_config import SettingsError
from workloads.datasets import Dataset
from workloads.models import IMAGE_MODELS, MODELS
from workloads.training import classification_loss

_SHAPE = ("shape", "input_shape", "in_shape")
_CLASSES = ("classes", "num_classes", "n_classes", "num_labels", "out_features", "output_dim")
_FEATURES = ("in_features", "n_features", "input_dim", "in_dim", "num_inputs", "n_inputs")
# With a default, these names may as well mean the size of something else.
_FEATURES_IF_REQUIRED = ("features", "num_features", "input_size", "d_in", "n_in")


def build(name: str, factory: Any, dataset: Dataset) -> nn.Module:
    """A new model on the CPU, tried on a few samples, which also sizes its lazy layers."""
    inputs = dataset.train.inputs[:2].clone()
    kind = "float" if inputs.is_floating_point() else "integer"
    data = f"{kind} inputs of shape {list(dataset.input_shape)} in {dataset.num_classes} classes"
    if isinstance(factory, nn.Module) or not callable(factory):
        raise SettingsError(
            f"The model {name!r} is an object. Name a function or class that makes the model, so "
            "that the seed can set its weights."
        )
    if name in IMAGE_MODELS and len(dataset.input_shape) != 3:
        raise SettingsError(
            f"{name} needs images [channels, height, width], but the data has {data}. "
            "Set model to mlp, or to your own."
        )
    if name in MODELS and kind == "integer":
        raise SettingsError(
            f"{name} needs float inputs, but the data has {data}. Return floats from the dataset "
            "factory, or set model to one of your own that embeds tokens."
        )
    try:
        model = _call(factory, dataset)
        if not isinstance(model, nn.Module):
            raise TypeError(f"it returned a {type(model).__name__}, not a torch.nn.Module")
        with torch.no_grad():
            _check_scores(model.cpu().eval()(inputs), len(inputs), dataset.num_classes)
        if name not in MODELS:
            model = deepcopy(model)  # a factory may hand out one object every time
            _check_training(deepcopy(model).train(), dataset)
    except Exception as error:
        raise SettingsError(
            f"The model {name!r} does not work on {data}: {type(error).__name__}: {error}. A "
            "factory takes nothing, or (input_shape, num_classes), and returns a module that maps "
            "a batch to one logit for each class."
        ) from error
    return model.train()


def _call(factory: Callable[..., Any], dataset: Dataset) -> Any:
    """Arguments go by name. Required ones of other names get the shape, then the classes."""
    shape, classes = dataset.input_shape, dataset.num_classes
    known = {
        **dict.fromkeys(_SHAPE, shape),
        **dict.fromkeys(_CLASSES, classes),
        **dict.fromkeys(_FEATURES, prod(shape)),
        "in_channels": shape[0],
    }
    signature = inspect.signature(factory)
    required = [
        each.name
        for each in signature.parameters.values()
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    known |= {name: prod(shape) for name in required if name in _FEATURES_IF_REQUIRED}
    given = {name: known[name] for name in signature.parameters if name in known}
    spare: list[Any] = [] if given.keys() - set(_CLASSES) else [shape]
    spare += [] if given.keys() & set(_CLASSES) else [classes]
    given |= dict(zip((name for name in required if name not in given), spare, strict=False))
    bound = signature.bind_partial()
    bound.arguments.update(given)
    return factory(*bound.args, **bound.kwargs)


def _check_scores(scores: Any, samples: int, classes: int) -> None:
    if not isinstance(scores, Tensor):
        raise TypeError(f"its output is a {type(scores).__name__}, not a tensor")
    if scores.shape != (samples, classes):
        raise ValueError(
            f"its output for {samples} samples has shape {list(scores.shape)}, "
            f"not {[samples, classes]}"
        )


def _check_training(model: nn.Module, dataset: Dataset) -> None:
    if not all(isinstance(value, Tensor) for value in model.state_dict().values()):
        raise TypeError("its state dict holds more than tensors")
    loss = classification_loss(model, dataset.train.select(torch.tensor([0, -1])))
    if not loss.requires_grad:
        raise ValueError("its output depends on no trainable parameter")
    loss.backward()
