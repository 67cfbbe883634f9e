"""Replies that pass validation, however odd, never end a round or spoil the model."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from fedsieve import (
    BackdoorIndicator,
    DeepSight,
    FedREDefense,
    FLDetector,
    FLTrust,
    GanAuth,
    Krum,
    NormClip,
    SafeFL,
    TrimmedMean,
)
from tests.defenses.rounds import seeded
from tests.flower.harness import MessageServer, Sent

NET = seeded(lambda: nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 3), nn.Linear(3, 3)))
START = {name: value.numpy() for name, value in NET.state_dict().items()}
SHORT = {"trajectory_length": 2, "synthetic_size": 2, "syngen": {"iterations": 2}}
SMALL = {"warmup_rounds": 1, "generator": {"steps": 1, "samples_per_class": 2, "batch_size": 2}}
DEFENSES = {
    **{
        name: SafeFL(warmup_clustering=name, loss_clustering=name, **SHORT)
        for name in ("kmeans", "meanshift", "dbscan")
    },
    "ml": SafeFL(variant="ml", rule="norm-clip", **SHORT),
    "clustered": GanAuth(variant="clustered", **SMALL),
    "mixed": GanAuth(**SMALL),
    "krum": Krum(),
    "clip": NormClip(),
    "trim": TrimmedMean(fraction=0.49),
    **{name: name for name in ("sieve", "bulyan", "geomedian", "nnm", "dnc", "flame", "freqfed")},
    **{name: name for name in ("foolsgold", "alignins")},
    "fldetector": FLDetector(window=1),
    "fltrust": FLTrust(data=(torch.eye(2), torch.arange(2))),
    "deepsight": DeepSight(samples=4, seeds=1),
    "indicator": BackdoorIndicator(size=6, epochs=1),
    "fedredefense": FedREDefense(iterations=2, steps=1),
}

# Each client: the size of its update, and one of few directions, so that copies occur.
CLIENT = st.tuples(
    st.sampled_from([0, 1e-30, 1e-7, 0.1, 1e4, 1e10, 3e16]),
    st.integers(0, 2),
    st.sampled_from([1e-12, 1, 10**15]),
)


@pytest.mark.parametrize("name", DEFENSES)
@settings(max_examples=15)
@given(st.lists(st.lists(CLIENT, min_size=1, max_size=20), min_size=3, max_size=3), st.booleans())
def test_the_model_stays_finite(name, rounds, watch):
    watch = watch and name != "indicator"
    server = MessageServer(
        START, DEFENSES[name], model=NET, example_input=torch.zeros(1, 2), watch=watch
    )
    for clients in rounds:
        sent = []
        for size, direction, weight in clients:
            random = np.random.default_rng(direction)
            arrays = {
                key: (each + size * random.normal(size=each.shape)).astype(np.float32)
                for key, each in server.model.items()
            }
            sent.append(Sent(arrays, weight))
        assert all(np.isfinite(each).all() for each in server.train(sent).values())
        assert len(server.verdicts) == len(clients)
        assert all(
            np.isfinite(list(each.evidence.values())).all()
            for each in server.strategy.last_findings
        )
