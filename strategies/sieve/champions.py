"""Finds the sites that stand up for a class which the others hardly have.

Such a site must contradict the model until the model has learned the class. Leaving it out would
make it look worse with each round.
"""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from strategies.parts.layers import output_layer
from strategies.round import Round

_STARVED = 0.6  # of an even share, on a typical input
_SCARCE = 3  # times the change of the median class's bias
_SCARCE_ALONE = 2  # the same, where only one site raises the class
_MOST_UNDONE = 0.7  # of a usual update
_MOST_ROWS = 64  # of the output layer, that a champion is compared on


class Champions(NamedTuple):
    everyone: Tensor  # who mostly raises a starved class now, and the holders
    holders: Tensor  # who is alone with a scarce class
    partners: Tensor  # who still raises the class that it and one other stood up for


def champions(round: Round, state: dict[str, Tensor]) -> Champions:
    updates, bias_updates = output_layer(round)
    weights, bias = output_layer(replace(round, updates=round.model[None]))
    if bias is None or bias_updates is None or bias.shape[1] < 2:
        nobody = torch.zeros(len(round), dtype=torch.bool)
        return Champions(nobody, nobody, nobody)
    # A row's update is its bias's times the mean of the features that it saw.
    features = (bias_updates.sign()[:, None] @ updates)[:, 0] / bias_updates.abs().sum(1, True)
    chances = (weights[0] @ features.nanmedian(dim=0).values + bias[0]).softmax(dim=0)
    starved = (chances == chances.min()) & (chances < _STARVED / len(chances))

    raised, active = bias_updates.argmax(dim=1), bias_updates.any(dim=1)
    alone = raised.bincount(minlength=len(chances)) == 1
    if "scarce" not in state:
        state["scarce"] = _scarce(bias_updates)
    holders = (state["scarce"] & alone)[raised] & active
    feeding = starved[raised] & active
    if len(rows := (holders | feeding).nonzero().flatten()):
        posers = rows[undone(updates, rows, raised[rows]) > _MOST_UNDONE]
        holders[posers] = feeding[posers] = False
    return Champions(holders | feeding, holders, _partners(round, raised, feeding, state))


def undone(updates: Tensor, rows: Tensor, labels: Tensor) -> Tensor:
    """How far these clients push against the median beside their class, in usual updates.

    One class's samples move every row of the output layer along their mean input, so that
    direction is left out. A holder leaves the rest alone. Who only poses as one does not.
    """
    directions = normalize(updates[rows, labels], dim=1)
    updates = updates[:, :_MOST_ROWS]
    median, energies = updates.median(dim=0).values, updates.flatten(1).norm(dim=1).square()

    def beside(row: Tensor, direction: Tensor) -> Tensor:
        common = normalize((median - torch.outer(median @ direction, direction)).flatten(), dim=0)
        rests = (energies - (updates @ direction).square().sum(dim=1)).clamp_min(0).sqrt()
        return -updates[row].flatten() @ common / rests.median()

    return torch.stack(list(map(beside, rows, directions, strict=True)))


def _partners(round: Round, raised: Tensor, feeding: Tensor, state: dict[str, Tensor]) -> Tensor:
    """Two sites that share a class stay alike after the model has learned it.

    Each class has one pair at most, so colluders cannot all join by turns.
    """
    classes = zip(raised.tolist(), round.node_ids, strict=True)
    keys = [f"partner.{label}.{node}" for label, node in classes]
    if len(pair := feeding.nonzero().flatten()) == 2:
        for key in [key for key in state if key.startswith(f"partner.{raised[pair[0]]}.")]:
            del state[key]
        state |= {keys[row]: torch.tensor(round.number) for row in pair}
    return torch.tensor([key in state for key in keys])


def _scarce(bias_updates: Tensor) -> Tensor:
    """The classes that most sites push down at once. No attacker has touched the first model."""
    usual = bias_updates.median(dim=0).values
    factor = torch.where((bias_updates > 0).sum(dim=0) == 1, _SCARCE_ALONE, _SCARCE)
    return usual < -factor * usual.abs().quantile(0.5)
