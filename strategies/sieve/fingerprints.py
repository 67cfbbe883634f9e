"""Small images of the updates, in which what training usually does is toned down.

Each weight matrix's update is folded to a small one, then whitened on both sides by the covariances
of earlier usual updates. Honest updates come out nearly unrelated. What attackers share remains.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from strategies.round import Round

_ROWS, _COLUMNS = 32, 96  # the most that is kept of a matrix
_LENGTH = 16_384  # the most that is kept of a model
_CHUNK = 1 << 19  # values that are folded at one time
_RIDGE = 0.01  # of the mean variance, so that unused directions are not blown up without bound
_MEMORY = 0.8


class Fingerprints(NamedTuple):
    prints: Tensor  # [n, length], each of norm 1
    novelty: Tensor  # the log of the energy that whitening leaves; NaN for a zero update
    focus: Tensor  # the log of how much of it lies along one direction


def sketches(round: Round, lengths: Tensor) -> list[Tensor]:
    """Each matrix's updates, folded and scaled to norm 1. Without a matrix, all count as one."""
    layers = [each.flatten(2) for each in round.layers(round.updates).values() if each.ndim > 2]
    scales = torch.where(lengths > 1e-30, 1 / lengths, 0).to(round.updates.dtype)[:, None, None]
    folded = []
    for layer in [each for each in layers if each.numel()] or [_as_matrices(round.updates)]:
        chunks = layer.split(max(1, _CHUNK // layer[0].numel()))
        rows = (_fold(chunk, 1, _ROWS, round.seed) for chunk in chunks)
        small = torch.cat([_fold(each, 2, _COLUMNS, round.seed) for each in rows])
        folded.append(_unit((small * scales).float()))
    return folded


def fingerprints(layers: list[Tensor], state: dict[str, Tensor], seed: int) -> Fingerprints:
    parts, energies, peaks = [], [], []
    for place, layer in enumerate(layers):
        if layer.any():
            known = [state[key] for key in _keys(place) if key in state]
            rows, columns = map(_whitener, known or _covariances(layer))
            layer = rows @ layer @ columns.T
        white = _unit(layer)
        parts.append(white.flatten(1) * white[0].numel() ** 0.25)
        energies.append(layer.square().sum(dim=(1, 2)))
        peaks.append(torch.linalg.matrix_norm(white @ white.mT))
    logs = (torch.stack(each).log().nan_to_num(neginf=torch.nan) for each in (energies, peaks))
    prints = normalize(_fold(torch.cat(parts, dim=1), 1, _LENGTH, seed))
    return Fingerprints(prints, *(each.nanmean(dim=0) for each in logs))


def learn_covariances(layers: list[Tensor], usual: Tensor, state: dict[str, Tensor]) -> None:
    for place, layer in enumerate(layers):
        if (kept := layer[usual]).any():
            for key, now in zip(_keys(place), _covariances(kept), strict=True):
                state[key] = now.lerp(state.get(key, now), _MEMORY)


def _keys(place: int) -> tuple[str, str]:
    return f"rows.{place}", f"columns.{place}"


def _covariances(layer: Tensor) -> list[Tensor]:
    rows, columns = layer.transpose(0, 1).flatten(1), layer.flatten(0, 1)
    return [rows @ rows.T / len(layer), columns.T @ columns / len(layer)]


def _whitener(covariance: Tensor) -> Tensor:
    identity = torch.eye(len(covariance))
    ridged = covariance / covariance.diagonal().mean() + _RIDGE * identity
    return torch.linalg.solve_triangular(torch.linalg.cholesky(ridged), identity, upper=False)


def _as_matrices(updates: Tensor) -> Tensor:
    rows = max(1, min(_ROWS, updates.shape[1] // _COLUMNS))
    return updates[:, : updates.shape[1] // rows * rows].unflatten(1, (rows, -1))


def _unit(matrices: Tensor) -> Tensor:
    return normalize(matrices, dim=(1, 2), eps=1e-30)


def _fold(values: Tensor, dim: int, size: int, seed: int) -> Tensor:
    """Add runs of `size` along `dim` with random signs, which keeps inner products on average."""
    length = values.shape[dim]
    if length <= size:
        return values
    signed = values * _signs(length, seed).view(-1, *[1] * (values.ndim - 1 - dim))
    whole = length // size * size
    folded = signed.narrow(dim, 0, whole).unflatten(dim, (-1, size)).sum(dim=dim)
    folded.narrow(dim, 0, length - whole).add_(signed.narrow(dim, whole, length - whole))
    return folded


@lru_cache(maxsize=256)
def _signs(length: int, seed: int) -> Tensor:
    bits = np.random.default_rng([seed, length]).integers(2, size=length)
    return torch.from_numpy(2 * bits - 1).float()
