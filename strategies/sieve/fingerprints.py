"""Sketches in which what training usually does is toned down.

Each one's inputs are whitened by the covariance of earlier ordinary updates. Honest updates come
out nearly unrelated, and what attackers share remains.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from strategies.sieve.sketches import fold, unit

_LENGTH = 16_384  # the most that is kept of a model
_RIDGE = 0.005  # of the mean variance, so that unused directions are not blown up without bound
_MEMORY = 0.8


def fingerprints(layers: list[Tensor], state: dict[str, Tensor], seed: int) -> Tensor:
    """One vector of norm 1 for each client.

    The first round is not whitened: its own covariances would tone down the attackers too.
    """
    sizes = [layer[0].numel() for layer in layers]
    whole = torch.empty(len(layers[0]), sum(sizes))
    for place, (layer, part) in enumerate(zip(layers, whole.split(sizes, dim=1), strict=True)):
        if (known := state.get(f"covariance.{place}")) is not None:
            layer = unit(layer @ _whitener(known).T)
        torch.mul(layer.flatten(1), sizes[place] ** 0.25, out=part)
    prints = fold(whole, 1, _LENGTH, seed)
    return normalize(prints, out=prints)


def learn_covariances(layers: list[Tensor], ordinary: Tensor, state: dict[str, Tensor]) -> None:
    for place, layer in enumerate(layers):
        if (kept := layer[ordinary]).any():
            key, rows = f"covariance.{place}", kept.flatten(0, 1)
            now = rows.T @ rows / len(kept)
            state[key] = now.lerp(state.get(key, now), _MEMORY)


def _whitener(covariance: Tensor) -> Tensor:
    identity = torch.eye(len(covariance))
    ridged = covariance / covariance.diagonal().mean() + _RIDGE * identity
    return torch.linalg.solve_triangular(torch.linalg.cholesky(ridged), identity, upper=False)
