"""Scores every client's model on synthetic probes, and turns scores into verdicts."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from strategies.parts.clustering import Mask
from strategies.round import Round, Verdict

Metric = Literal["loss", "accuracy"]
Scores = NDArray[np.float64]
Criterion = Callable[[Scores], tuple[Mask, str]]  # who passes, and the test in words

_BATCH = 512


class Probes(NamedTuple):
    inputs: Tensor
    labels: Tensor  # class numbers, or a distribution over classes for each input


@torch.no_grad()
def score(
    round: Round, probes: Probes, metric: Metric, *, batch_statistics: bool = False
) -> Scores:
    """Each client's loss or accuracy on the probes; NaN where its model overflows."""
    network = round.network
    assert network is not None
    batches = probes.inputs.to(network.device).tensor_split(-(-len(probes.inputs) // _BATCH))
    labels = probes.labels.to(network.device)
    scores = np.full(len(round), np.nan)
    for row, (update, own) in enumerate(zip(round.updates, round.client_buffers, strict=True)):
        buffers = network.on_batch_statistics(own) if batch_statistics else own
        local = round.model + update
        logits = torch.cat([network.logits(local, buffers, batch) for batch in batches]).double()
        if not logits.isfinite().all():
            continue
        if metric == "loss":
            scores[row] = cross_entropy(logits, labels).item()
        else:
            scores[row] = (logits.argmax(dim=1) == labels).double().mean().item()
    return scores


def judge(round: Round, scores: Scores, metric: Metric, criterion: Criterion) -> list[Verdict]:
    """Apply `criterion` to the clients that have a score, and reject the others."""
    verdicts = round.same_verdict(False, "its model overflows on the synthetic data")
    rows = np.flatnonzero(np.isfinite(scores))
    if len(rows):
        passes, test = criterion(scores[rows])
        for row, passed in zip(rows, passes.tolist(), strict=True):
            reason = f"synthetic {metric} {scores[row]:.7g} is {'' if passed else 'not '}{test}"
            verdicts[row] = Verdict(round.node_ids[row], passed, float(scores[row]), reason)
    return verdicts
