"""Distances and order statistics of updates, in blocks that fit the processor's cache."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_BLOCK_VALUES = 1 << 18


def _blocks(updates: Tensor) -> tuple[Tensor, ...]:
    return updates.split(max(256, _BLOCK_VALUES // len(updates)), dim=1)


def gram(updates: Tensor) -> Tensor:
    """All inner products, in float64: float32 loses the distances between close updates."""
    total = torch.zeros(len(updates), len(updates), dtype=torch.float64)
    for block in _blocks(updates):
        precise = block.double()
        total.addmm_(precise, precise.T)
    return total


def squared_distances(updates: Tensor) -> Tensor:
    products = gram(updates)
    squares = products.diagonal()
    return (squares[:, None] + squares[None, :] - 2 * products).clamp_min(0)


def embed(updates: Tensor) -> NDArray[np.float64]:
    """n points in n dimensions, at the same distances from each other as the updates."""
    values, vectors = torch.linalg.eigh(gram(updates))
    # Rounding noise would otherwise set identical updates apart.
    noise = values.max() * len(values) * torch.finfo(values.dtype).eps
    points = vectors * torch.where(values > noise, values, 0).sqrt()
    spread = points.abs().max().clamp_min(torch.finfo(values.dtype).tiny)
    return (points / spread).round(decimals=12).numpy()


def middle_mean(updates: Tensor, cut: int) -> Tensor:
    """For each coordinate, the mean of what remains without the `cut` lowest and highest."""
    means = []
    for block in _blocks(updates):
        # NumPy's vectorised sort is several times faster than torch's.
        ordered = block.numpy().T.copy()
        ordered.sort(axis=1)
        means.append(torch.from_numpy(ordered[:, cut : len(updates) - cut]).mean(dim=1))
    return torch.cat(means)
