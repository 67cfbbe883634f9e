"""Sketches in which what training usually does is toned down.

Each is whitened on both sides by the covariances of earlier ordinary updates. Honest updates come
out nearly unrelated, and what attackers share remains.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from strategies.sieve.sketches import fold, unit

_LENGTH = 16_384  # the most that is kept of a model
_RIDGE = 0.01  # of the mean variance, so that unused directions are not blown up without bound
_MEMORY = 0.8


def fingerprints(layers: list[Tensor], state: dict[str, Tensor], seed: int) -> Tensor:
    """One vector of norm 1 for each client.

    The first round is not whitened: its own covariances would tone down the attackers too.
    """
    parts = []
    for place, layer in enumerate(layers):
        if known := [_whitener(state[key]) for key in _keys(place) if key in state]:
            layer = unit(known[0] @ layer @ known[1].T)
        parts.append(layer.flatten(1) * layer[0].numel() ** 0.25)
    return normalize(fold(torch.cat(parts, dim=1), 1, _LENGTH, seed))


def learn_covariances(layers: list[Tensor], ordinary: Tensor, state: dict[str, Tensor]) -> None:
    for place, layer in enumerate(layers):
        if (kept := layer[ordinary]).any():
            sides = kept.mT.flatten(0, 1), kept.flatten(0, 1)
            for key, side in zip(_keys(place), sides, strict=True):
                now = side.T @ side / len(kept)
                state[key] = now.lerp(state.get(key, now), _MEMORY)


def _keys(place: int) -> tuple[str, str]:
    return f"rows.{place}", f"columns.{place}"


def _whitener(covariance: Tensor) -> Tensor:
    identity = torch.eye(len(covariance))
    ridged = covariance / covariance.diagonal().mean() + _RIDGE * identity
    return torch.linalg.solve_triangular(torch.linalg.cholesky(ridged), identity, upper=False)
