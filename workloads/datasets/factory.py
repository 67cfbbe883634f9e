"""A data set from the user's own function."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from run_config import SettingsError, random_stream
from workloads.datasets.dataset import Dataset, Request, Samples, class_note
from workloads.datasets.splits import at_most
from workloads.process import seeded

MAX_CLASSES = 100_000
_CONTRACT = (
    "It must return (train, test), each a torch Dataset of (input, label) or a pair of arrays "
    "(inputs, labels), with inputs of one shape and one class for each."
)


def from_factory(factory: Callable[..., Any], request: Request) -> Dataset:
    """Inputs are used as they come. The draws are fixed, so that all processes get one split."""
    try:
        with seeded(random_stream(0, "dataset")):
            wanted = request.data_dir and "data_dir" in inspect.signature(factory).parameters
            made = factory(data_dir=request.data_dir) if wanted else factory()
            parts = (made["train"], made["test"]) if isinstance(made, Mapping) else made
            if not isinstance(parts, tuple | list) or len(parts) != 2:
                raise ValueError(f"it returned a {type(made).__name__} that is no pair")
            train = _arrays(parts[0], request.train_size)
            test = _arrays(parts[1], request.test_size)
        return _dataset(train, test)
    except Exception as error:
        raise SettingsError(
            f"The dataset {request.dataset!r} failed: {type(error).__name__}: {error}. {_CONTRACT}"
        ) from error


def _arrays(part: Any, size: int | None) -> tuple[Tensor, Any]:
    if isinstance(part, DataLoader):
        part = part.dataset
    if isinstance(part, tuple | list) and len(part) == 2:
        inputs, labels = (np.asarray(_plain(each)) for each in part)
        if len(inputs) != len(labels):
            raise ValueError(f"there are {len(inputs)} inputs for {len(labels)} labels")
        rows = at_most(size, len(labels))
        inputs, labels = inputs[rows], labels[rows]
    else:
        items = list(part) if isinstance(part, IterableDataset) else part
        pairs = [items[row] for row in at_most(size, len(items)).tolist()]
        inputs, labels = (np.array([_plain(pair[i]) for pair in pairs]) for i in (0, 1))
    if not len(labels):
        raise ValueError("a part is empty")
    return _inputs(inputs), labels[:, 0] if labels.shape[1:] == (1,) else labels


def _plain(value: Any) -> Any:
    if isinstance(value, Image.Image):
        return np.atleast_3d(np.asarray(value)).transpose(2, 0, 1)
    return value.numpy(force=True) if isinstance(value, Tensor) else value


def _inputs(array: Any) -> Tensor:
    """Floats, or integer tokens. Bytes with two or more axes are pixels."""
    if array.ndim == 1:
        array = array[:, None]
    if array.dtype == np.uint8 and array.ndim > 2:
        return torch.from_numpy(np.ascontiguousarray(array, np.float32)).div_(255)
    kind = np.int64 if array.dtype.kind in "iu" else np.float32
    inputs = torch.from_numpy(np.ascontiguousarray(array, kind))
    if not inputs.isfinite().all():
        raise ValueError("some inputs are NaN or infinite")
    return inputs


def _dataset(train: tuple[Tensor, Any], test: tuple[Tensor, Any]) -> Dataset:
    (inputs, labels), (test_inputs, test_labels) = train, test
    kinds = [f"{each.dtype} {list(each.shape[1:])}" for each in (inputs, test_inputs)]
    if kinds[0] != kinds[1]:
        raise ValueError(f"training inputs are {kinds[0]}, but test inputs {kinds[1]}")
    every, notes = np.concatenate([labels, test_labels]), []
    if every.ndim != 1:
        raise ValueError(f"a label has shape {list(every.shape[1:])}; use argmax on one-hot labels")
    if every.dtype.kind in "OUS":
        names, every = np.unique(every, return_inverse=True)
        notes.append(class_note(names.tolist()))
    if (every % 1).any() or not 0 <= every.min() < every.max() < MAX_CLASSES:
        raise ValueError(
            f"labels must be two or more class names, or whole numbers from 0 to {MAX_CLASSES - 1}"
        )
    numbers = torch.from_numpy(every.astype(np.int64))
    return Dataset(
        Samples(inputs, numbers[: len(labels)]),
        Samples(test_inputs, numbers[len(labels) :]),
        int(every.max()) + 1,
        *_range(inputs),
        notes=tuple(notes),
    )


def _range(inputs: Tensor) -> tuple[Tensor, Tensor]:
    """By column for tables and by channel for images; tokens and sequences have one range."""
    if inputs.is_floating_point() and inputs.ndim == 2:
        return inputs.amin(0), inputs.amax(0)
    if inputs.ndim == 4:
        return inputs.amin((0, 2, 3))[:, None, None], inputs.amax((0, 2, 3))[:, None, None]
    return inputs.min(), inputs.max()
