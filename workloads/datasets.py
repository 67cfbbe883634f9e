"""The data sets, standardised and loaded once in each process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from run_config import SettingsError, lookup
from run_config.cache import cache_folder


class Samples(NamedTuple):
    inputs: Tensor
    labels: Tensor

    def select(self, rows: Tensor | slice) -> "Samples":
        return Samples(self.inputs[rows], self.labels[rows])


@dataclass(frozen=True)
class Dataset:
    train: Samples
    test: Samples
    num_classes: int
    # The lowest and highest value of an input, after standardising. Both broadcast to one input.
    black: Tensor
    white: Tensor

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self.train.inputs.shape[1:])


def _standardised(train: Samples, test: Samples, brightest: int) -> Dataset:
    """Grey images of whole numbers, scaled by the training set's mean and deviation."""
    # From counts of grey levels, since sums of floats would depend on the number of threads.
    shares = train.inputs.flatten().bincount().double() / train.inputs.numel()
    levels = torch.arange(len(shares))
    mean = float(shares @ levels.double())
    deviation = float(shares @ (levels.double() - mean) ** 2) ** 0.5

    def scale(samples: Samples) -> Samples:
        return Samples(samples.inputs[:, None].float().sub_(mean).div_(deviation), samples.labels)

    black, white = (torch.tensor((level - mean) / deviation) for level in (0, brightest))
    return Dataset(scale(train), scale(test), int(train.labels.max()) + 1, black, white)


def _digits(data_dir: Path | None) -> Dataset:
    from sklearn.datasets import load_digits

    digits = load_digits()
    samples = Samples(torch.tensor(digits.images, dtype=torch.uint8), torch.tensor(digits.target))
    order = torch.randperm(len(samples.labels), generator=torch.Generator().manual_seed(0))
    return _standardised(samples.select(order[360:]), samples.select(order[:360]), brightest=16)


def _torchvision(name: str, data_dir: Path | None) -> Dataset:
    from torchvision import datasets  # slow to import, and digits does without

    root = data_dir or cache_folder()
    try:
        train, test = (
            getattr(datasets, name)(root, train=part, download=not data_dir)
            for part in (True, False)
        )
    except (RuntimeError, OSError, ValueError, AssertionError) as error:
        problem = (
            f"{root} holds no readable {name}" if data_dir else f"{name} could not be downloaded"
        )
        raise SettingsError(
            f"{problem}. Set data-dir to a folder with the four unzipped IDX files in {name}/raw/"
            f"{', or leave it out to download them' if data_dir else ''}."
        ) from error
    return _standardised(
        Samples(train.data, train.targets), Samples(test.data, test.targets), brightest=255
    )


DATASETS: dict[str, Callable[[Path | None], Dataset]] = {
    "digits": _digits,
    "mnist": partial(_torchvision, "MNIST"),
    "fashion-mnist": partial(_torchvision, "FashionMNIST"),
}


@lru_cache(maxsize=1)
def load_dataset(name: str, data_dir: Path | None) -> Dataset:
    return lookup("dataset", name, DATASETS)(data_dir)
