"""Where triggers lie. A trigger is a mask that broadcasts to one input."""

from collections.abc import Iterable
from itertools import product

import torch
from torch import Tensor

from workloads.datasets import Dataset

_LEAST = 5  # no pattern fits smaller images, which are treated like tables
_SMALL = 16  # on smaller images the published patterns do not fit, or lie on the subject


def whitened(inputs: Tensor, trigger: Tensor, dataset: Dataset) -> Tensor:
    return torch.where(trigger, dataset.white.to(inputs.dtype), inputs)


def corner(dataset: Dataset) -> Tensor:
    """Four pixels at the bottom right, or a table's last columns."""
    if not (side := _side(dataset)):
        return union(_columns(dataset, last=True))
    end = -1 if side < _SMALL else -2
    pixels = [(end, end), (end - 2, end), (end, end - 2), (end - 1, end - 1)]
    return _mask(dataset, pixels)


def quarters(dataset: Dataset) -> list[Tensor]:
    """DBA's four bars at the top left, or a table's first columns."""
    if not (side := _side(dataset)):
        return _columns(dataset)
    if side < _SMALL:
        bars = [product((row, row + 1), [column]) for row in (0, 3) for column in (0, -1)]
    else:
        length, gap = (4, 2) if side < 32 else (6, 3)
        starts = product((0, gap + 1), (0, length + gap))
        bars = [product([row], range(start, start + length)) for row, start in starts]
    return [_mask(dataset, bar) for bar in bars]


def equal_signs(dataset: Dataset) -> Tensor:
    """Two equal signs at the top left, or a table's first columns."""
    if not (side := _side(dataset)):
        return union(_columns(dataset))
    if side <= _SMALL:
        return _mask(dataset, product((0, 2), (0, 1, -2, -1)))
    return _mask(dataset, product((2, 4), (*range(2, 9), *range(10, 17))))


def square(dataset: Dataset) -> Tensor:
    """A patch at the top left, or a table's first columns."""
    if not (side := _side(dataset)):
        return union(_columns(dataset))
    return _mask(dataset, product(range(3) if side < _SMALL else range(2, 7), repeat=2))


def union(masks: list[Tensor]) -> Tensor:
    return torch.stack(masks).any(dim=0)


def _side(dataset: Dataset) -> int:
    """An image's shorter side, or 0 for other inputs."""
    shape = dataset.input_shape
    return min(shape[1:]) if len(shape) == 3 and min(shape[1:]) >= _LEAST else 0


def _mask(dataset: Dataset, pixels: Iterable[tuple[int, ...]]) -> Tensor:
    mask = torch.zeros(dataset.input_shape[1:], dtype=torch.bool)
    mask[tuple(zip(*pixels, strict=True))] = True
    return mask


def _columns(dataset: Dataset, last: bool = False) -> list[Tensor]:
    """One mask for each of up to four values: at most half of those that are not constant."""
    varies = (dataset.white > dataset.black).expand(dataset.input_shape).flatten()
    places = varies.nonzero().flatten().tolist() or [0]
    count = min(4, max(1, len(places) // 2))
    numbers = torch.arange(len(varies)).view(dataset.input_shape)
    return [numbers == place for place in (places[-count:] if last else places[:count])]
