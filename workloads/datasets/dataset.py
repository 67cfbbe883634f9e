"""What a data set is, and what a run asks of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from torch import Tensor


class Samples(NamedTuple):
    inputs: Tensor
    labels: Tensor

    def select(self, rows: Tensor | slice) -> Samples:
        return Samples(self.inputs[rows], self.labels[rows])


@dataclass(frozen=True)
class Dataset:
    train: Samples
    test: Samples
    num_classes: int
    # The lowest and highest value of an input, after standardising. Both broadcast to one input.
    black: Tensor
    white: Tensor
    sites: Tensor | None = None  # of each training sample, where the data says who holds it
    site_names: tuple[str, ...] = ()
    groups: Tensor | None = None  # of each test sample, for the fairness metrics; -1 is unknown
    notes: tuple[str, ...] = ()  # how the user's files were understood

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self.train.inputs.shape[1:])


class Request(NamedTuple):
    """The settings on which a data set depends. The seed is not one of them."""

    dataset: str
    data_dir: Path | None = None
    label_column: str | None = None
    site_column: str | None = None
    group_column: str | None = None
    ignore_columns: str | None = None
    train_size: int | None = None
    test_size: int | None = None
    image_size: int | None = None
    writers: int | None = None


def numbered(names: Sequence[str], most: int = 12) -> str:
    listed = ", ".join(f"{number} = {name!r}" for number, name in enumerate(names[:most]))
    return f"{listed} and {len(names) - most} more" if names[most:] else listed


def class_note(names: Sequence[str]) -> str:
    return f"Classes: {numbered(names)}"
