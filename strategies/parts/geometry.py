"""Lengths and angles of updates, in blocks that fit the processor's cache."""

from itertools import repeat

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_BLOCK_VALUES = 1 << 18


def blocks(updates: Tensor, rows: int | None = None) -> tuple[Tensor, ...]:
    """Runs of columns, as wide as suits this many rows."""
    return updates.split(max(256, _BLOCK_VALUES // (rows or len(updates))), dim=-1)


def gram(updates: Tensor, offset: Tensor | None = None) -> Tensor:
    """All inner products, in float64: float32 loses the distances between close updates.

    With the global model as `offset`, they are those of the clients' models.
    """
    total = torch.zeros(len(updates), len(updates), dtype=torch.float64)
    shifts = repeat(None) if offset is None else blocks(offset, len(updates))
    for block, shift in zip(blocks(updates), shifts, strict=False):
        precise = block.double() if shift is None else block.double() + shift
        total.addmm_(precise, precise.T)
    return total


def products_with(updates: Tensor, vector: Tensor) -> Tensor:
    """Each update's inner product with `vector`, in float64."""
    pairs = zip(blocks(updates), blocks(vector, len(updates)), strict=True)
    return torch.stack([block.double() @ piece.double() for block, piece in pairs]).sum(dim=0)


def norms(updates: Tensor) -> Tensor:
    return torch.linalg.vector_norm(updates, dim=-1).double()


def cosines(products: Tensor) -> Tensor:
    """From a Gram matrix. A zero vector has the cosine 0 with everything."""
    lengths = products.diagonal().sqrt()
    return (products / lengths[:, None] / lengths).nan_to_num(0).clamp(-1, 1)


def cosines_with(updates: Tensor, vector: Tensor) -> Tensor:
    quotients = products_with(updates, vector) / norms(updates) / norms(vector)
    return quotients.nan_to_num(0, 0, 0).clamp(-1, 1)


def pardoned(similarity: Tensor) -> Tensor:
    """Each client's greatest likeness, lessened where the other has a still closer partner."""
    others = similarity.clone().fill_diagonal_(0)
    closest = others.amax(dim=1)
    pardon = (closest[:, None] / closest).nan_to_num_(1).clamp_max_(1)
    return others.mul_(pardon).amax(dim=1)


def shrinkage(lengths: Tensor, bound: float | Tensor) -> Tensor:
    """The factors that bring these norms down to at most `bound`."""
    return torch.where(lengths > bound, bound / lengths, 1)


def embed(updates: Tensor) -> NDArray[np.float64]:
    """n points in n dimensions, at the same distances from each other as the updates."""
    values, vectors = torch.linalg.eigh(gram(updates))
    # Rounding noise would otherwise set identical updates apart.
    noise = values.max() * len(values) * torch.finfo(values.dtype).eps
    points = vectors * torch.where(values > noise, values, 0).sqrt()
    spread = points.abs().max().clamp_min(torch.finfo(values.dtype).tiny)
    return (points / spread).round(decimals=12).numpy()
