"""Evidence from the updates as they are. Higher is more suspicious."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from strategies.parts.layers import output_layer
from strategies.round import Round

_STARVED = 0.6  # of an even share, on a typical input


def contradiction(round: Round) -> Tensor | None:
    """The negated cosine of the last trained matrix's update with that matrix.

    Under cross-entropy, their product is the sum of (label - prediction) x logit over the client's
    samples. So this is high when the client's labels contradict the model, and no sample is needed.
    """
    layers = (round.layers(each).values() for each in (round.model, round.updates))
    for model, updates in reversed(list(zip(*layers, strict=True))):
        if model.ndim < 2:
            continue
        flat = updates.flatten(1)
        lengths = flat.norm(dim=1)
        if 2 * int(lengths.count_nonzero()) > len(round):
            return -(flat @ normalize(model.flatten(), dim=0) / lengths).nan_to_num(0, 0, 0)
    return None


def opposition(round: Round, lengths: Tensor, peers: Tensor) -> Tensor:
    """The negated cosine with the mean direction of the other `peers`."""
    inverse = torch.where(lengths > 1e-30, 1 / lengths, 0)
    total = (inverse * peers).to(round.updates.dtype) @ round.updates
    along, own = (round.updates @ total) * inverse, (inverse * peers).sign()
    others = (total.square().sum() - 2 * own * along + own).clamp_min(1e-4).sqrt()
    return -((along - own) / others).clamp(-1, 1)


def champions(round: Round) -> Tensor:
    """Who mostly raises the class that the model favours least, if it starves that class.

    A site that holds nearly all of a class must contradict the model until the model has learned
    it. Leaving that site out would make it look worse with each round.
    """
    updates, bias_updates = output_layer(round)
    weights, bias = output_layer(replace(round, updates=round.model[None]))
    if bias is None or bias_updates is None or bias.shape[1] < 2:
        return torch.zeros(len(round), dtype=torch.bool)
    # A row's update is its bias's times the mean of the features that it saw.
    features = (bias_updates.sign()[:, None] @ updates)[:, 0] / bias_updates.abs().sum(1, True)
    chances = (weights[0] @ features.nanmedian(dim=0).values + bias[0]).softmax(dim=0)
    raising = (bias_updates.argmax(dim=1) == chances.argmin()) & bias_updates.any(dim=1)
    return raising & (chances.min() < _STARVED / len(chances))
