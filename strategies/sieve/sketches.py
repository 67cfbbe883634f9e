"""Small images of each weight matrix's updates, with rarely used inputs brought forward."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from strategies.parts.geometry import cosines
from strategies.parts.products import inner_products
from strategies.round import Round
from strategies.updates import Updates

_ROWS, _COLUMNS = 32, 96  # the most that is kept of a matrix
_CHUNK = 1 << 19  # values that are read at one time
_PRODUCTS = 1 << 32  # that the cosines of all pairs may cost
_LEAST = 4096  # values that are kept of an update for those
_UNUSED = 0.02  # of the mean energy: what an input counts for that nobody uses


class Sketches(NamedTuple):
    layers: list[Tensor]  # each [n, rows, columns], of norm 1 or 0 for each client
    concentration: Tensor  # the log of how far its use of the inputs diverges from the usual one


def sketch(round: Round, peers: Tensor, state: dict[str, Tensor]) -> Sketches:
    """Without a matrix among the parameters, all of them count as one."""
    layers = [each.flatten(2) for each in round.layers(round.updates).values() if each.ndim > 2]
    folded, divergences = [], []
    for place, layer in enumerate([each for each in layers if each.numel()] or [_square(round)]):
        energies = _in_chunks(layer, lambda chunk: chunk.square().sum(dim=1))
        totals = energies.sum(dim=1, keepdim=True)
        use = (energies / totals).nan_to_num(0).float()
        usual = _usual_use(use[peers], f"inputs.{place}", state)
        divergences.append(torch.xlogy(use, use / usual).sum(dim=1))

        emphasis = (usual * len(usual)).rsqrt()
        small = _in_chunks(layer, partial(_image, emphasis=emphasis, seed=round.seed))
        folded.append(unit(small.mul_(totals.rsqrt().nan_to_num(0, 0)[..., None]).float()))
    return Sketches(folded, (torch.stack(divergences).mean(dim=0).clamp_min(0) + 0.01).log())


def plain_cosines(round: Round) -> Tensor:
    """Between the updates as they are. Among very many, they are folded first."""
    updates, size = round.updates, max(_LEAST, _PRODUCTS // len(round) ** 2)
    if updates.shape[1] > 8 * size:  # or folding costs more than it saves
        updates = _in_chunks(updates, lambda chunk: fold(chunk, 1, size, round.seed))
    return cosines(inner_products(Updates(updates), precise=False))


def fold(values: Tensor, dim: int, size: int, seed: int) -> Tensor:
    """Add runs of `size` along `dim` with random signs, which keeps inner products on average."""
    length = values.shape[dim]
    if length <= size:
        return values
    signed = values * _signs(length, seed).view(-1, *[1] * (values.ndim - 1 - dim))
    whole = length // size * size
    folded = signed.narrow(dim, 0, whole).unflatten(dim, (-1, size)).sum(dim=dim)
    folded.narrow(dim, 0, length - whole).add_(signed.narrow(dim, whole, length - whole))
    return folded


def unit(matrices: Tensor) -> Tensor:
    """Scales them in place."""
    return matrices.div_(matrices.flatten(1).norm(dim=1).clamp_min(1e-30)[:, None, None])


def _image(matrices: Tensor, emphasis: Tensor, seed: int) -> Tensor:
    return fold(fold(matrices, 1, _ROWS, seed) * emphasis, 2, _COLUMNS, seed)


def _in_chunks(values: Tensor, work: Callable[[Tensor], Tensor]) -> Tensor:
    """Each result is copied at once: a list of them would pin the freed memory between them."""
    size = max(1, _CHUNK // values[0].numel())
    for first in range(0, len(values), size):
        part = work(values[first : first + size])
        if not first:
            whole = part.new_empty(len(values), *part.shape[1:])
        whole[first : first + size] = part
    return whole


def _usual_use(use: Tensor, key: str, state: dict[str, Tensor]) -> Tensor:
    """The median share of each input, which no minority can move."""
    median = use.median(dim=0).values
    state[key] = median.lerp(state.get(key, median), 0.5)
    return normalize(normalize(state[key], p=1, dim=0) + _UNUSED / len(median), p=1, dim=0)


def _square(round: Round) -> Tensor:
    length = round.updates.shape[1]
    rows = max(1, min(int(length**0.5), length // _COLUMNS))
    return round.updates[:, : length // rows * rows].unflatten(1, (rows, -1))


@lru_cache(maxsize=256)
def _signs(length: int, seed: int) -> Tensor:
    bits = np.random.default_rng([seed, length]).integers(2, size=length)
    return torch.from_numpy(2 * bits - 1).float()
