"""Bounds what one client can do to buffers such as BatchNorm's running statistics."""

import torch
from torch import Tensor

from strategies.parts.geometry import norms, shrinkage
from strategies.round import Decision, Round


def bounded_buffers(round: Round, decision: Decision, clip: float) -> dict[str, Tensor]:
    """The accepted clients' mean, with each drawn in to `clip` times their median distance."""
    rows, shares = decision.accepted_rows, decision.weights / decision.weights.sum()
    means = {}
    for name, own in round.buffers.items():
        if not (rows and own.is_floating_point() and own.numel() and own.isfinite().all()):
            continue
        values = torch.stack([round.client_buffers[row][name].flatten() for row in rows]).double()
        centre = values.median(dim=0).values
        distances = norms(values - centre)
        scales = shrinkage(distances, clip * distances.quantile(0.5))
        means[name] = (centre + (shares * scales) @ (values - centre)).view(own.shape)
    return means
