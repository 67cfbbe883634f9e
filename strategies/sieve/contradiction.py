"""Evidence that a client's labels contradict the model. Higher is more suspicious."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from strategies.parts.layers import output_layer
from strategies.round import Round

_FEWEST_ROWS = 3  # with fewer, the typical input is all that an update holds
_MOST_ROWS = 64  # that the typical input is estimated from
_LEAST_REST = 1e-4  # of an update's energy, below which the rest is rounding


def contradiction(round: Round) -> Tensor | None:
    """The negated cosine of the last trained matrix's update with that matrix.

    Under cross-entropy, their product is the sum of (label - prediction) x logit over the client's
    samples. So this is high when the client's labels contradict the model, and no sample is needed.
    """
    layers = (round.layers(each).values() for each in (round.model, round.updates))
    for model, updates in reversed(list(zip(*layers, strict=True))):
        if model.ndim < 2:
            continue
        lengths = updates.flatten(1).norm(dim=1)
        if 2 * int(lengths.count_nonzero()) > len(round):
            return -_cosines(updates.flatten(2), lengths, model.flatten(1))
    return None


def tells_classes(round: Round) -> bool:
    """If not, as in a regression, an honest site with low targets contradicts the model too."""
    return output_layer(round)[0].shape[1] >= _FEWEST_ROWS


def _cosines(updates: Tensor, lengths: Tensor, model: Tensor) -> Tensor:
    """Without each update's part along the typical input, which only tells its mix of classes."""
    typical = _typical_input(updates[:, :_MOST_ROWS])
    shifts = updates @ typical
    products = updates.flatten(1) @ model.flatten() - shifts @ (model @ typical)
    rest = (1 - (shifts.norm(dim=1) / lengths).square()).clamp_min(_LEAST_REST).sqrt()
    return (products / (rest * lengths * model.norm())).nan_to_num(0, 0, 0)


def _typical_input(updates: Tensor) -> Tensor:
    """Each row is mostly a multiple of the client's mean input. No minority moves their median."""
    if updates.shape[1] < _FEWEST_ROWS:
        return updates.new_zeros(updates.shape[2])
    typical = updates.new_ones(updates.shape[2])
    for _ in range(2):
        own = torch.einsum("nr,nri->ni", (updates @ typical).sign(), updates)
        typical = normalize(normalize(own, eps=1e-30).median(dim=0).values, dim=0)
    return typical
