"""The inner strategy still does its own work, on the accepted replies."""

import numpy as np
import pytest
import torch
from flwr.app import Message
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg
from torch import nn

from fedsieve import MultiKrum, defend
from simulation.local import LocalGrid
from tests.flower.harness import MessageServer, Sent, message, record, scalars, vector

INNER = {
    "FedAvg": {},
    "FedAvgM": {"server_momentum": 0.9, "server_learning_rate": 0.5},
    "FedProx": {"proximal_mu": 0.1},
    "FedAdam": {"eta": 5.0},
    "FedYogi": {},
    "FedMedian": {},
}


@pytest.mark.parametrize("inner", INNER)
def test_result_is_the_bare_strategys_on_the_honest_replies(Server, inner):
    start = {"w": vector(0, 0)}
    defended = Server(start, MultiKrum(num_malicious=1), inner, INNER[inner])
    bare = Server(start, inner=inner, options=INNER[inner])
    bare.strategy = bare.inner
    random = np.random.default_rng(0)
    for _ in range(4):
        honest = [Sent({"w": vector(*random.normal(size=2))}, 10 + i) for i in range(4)]
        result = defended.train([*honest, Sent({"w": vector(90, 90)})])
        np.testing.assert_allclose(result["w"], bare.train(honest)["w"], rtol=1e-4)
        assert result["w"].dtype == np.float32
        assert defended.rejected == [4]


def test_server_momentum_applies_to_a_rules_own_update(Server):
    server = Server({"w": vector(0)}, "median", "FedAvgM", INNER["FedAvgM"])
    assert server.train(scalars(1, 2, 99))["w"] == pytest.approx(1)  # 0.5 * 2
    assert server.train(scalars(1, 2, 99))["w"] == pytest.approx(2.4)  # 1 + 0.5 * (0.9 * 2 + 1)


def test_momentum_survives_a_first_round_without_valid_replies(Server):
    server = Server({"w": vector(0)}, "median", "FedAvgM", INNER["FedAvgM"])
    server.train(scalars(np.nan))
    assert server.train(scalars(2))["w"] == pytest.approx(1)


NET = nn.Sequential(nn.Linear(1, 1), nn.BatchNorm1d(1))


@pytest.mark.parametrize("inner", INNER)
@pytest.mark.parametrize(
    "settings", [{"model": NET}, {"buffers": [4, 5]}, {}], ids=["model", "buffers", "neither"]
)
def test_buffers_are_averaged_and_skip_the_server_step(Server, inner, settings):
    start = {name: value.numpy() for name, value in NET.state_dict().items()}
    sent = [
        Sent(
            start | {"1.running_var": vector(variance), "1.num_batches_tracked": np.array(count)},
            weight,
        )
        for variance, count, weight in ((0.1, 7, 30), (0.5, 14, 10))
    ]
    result = Server(start, inner=inner, options=INNER[inner], **settings).train(sent)
    assert result["1.running_var"] == pytest.approx(0.2)
    np.testing.assert_array_equal(result["1.num_batches_tracked"], np.array(9), strict=True)


def test_buffers_stay_out_of_the_geometry(Server):
    start = {"w": vector(0), "stat": vector(0)}
    sent = [Sent({"w": vector(1), "stat": vector(stat)}) for stat in (0, 0, 60)]
    result = Server(start, "norm-clip", buffers=[1]).train(sent)
    assert result == {"w": pytest.approx(1), "stat": pytest.approx(20)}


@pytest.mark.parametrize("inner", INNER)
@pytest.mark.parametrize("defense", ["fedavg", "median", "norm-clip"])
def test_every_dtype_is_kept(Server, inner, defense):
    kinds = ("float16", "float32", "float64", "int32", "int64", "uint8", "bool")
    start = {kind: np.zeros((2, 1), kind) for kind in kinds} | {"scalar": np.array(0, np.float32)}
    sent = [
        Sent({key: np.ones_like(array) for key, array in start.items()}, 70_000 + i)
        for i in range(3)
    ]
    result = Server(start, defense, inner, INNER[inner]).train(sent)
    assert [(each.dtype, each.shape) for each in result.values()] == [
        (each.dtype, each.shape) for each in start.values()
    ]
    assert all((result[kind] == 1).all() for kind in kinds[3:])
    assert all((result[kind] > 0).all() for kind in kinds[:3])


def test_a_server_step_that_overflows_keeps_the_model(Server):
    server = Server(
        {"w": np.zeros(1, np.float16)}, inner="FedAvgM", options={"server_learning_rate": 1e6}
    )
    assert server.train([Sent({"w": np.ones(1, np.float16)})])["w"] == 0


def echoing(value):
    app = ClientApp()

    @app.train()
    def train(instruction: Message, context):
        return message(Sent({"w": vector(value)}), instruction)

    return LocalGrid(app, 3)


def test_start_returns_the_initial_model_if_no_round_aggregates():
    strategy = defend(FedAvg(fraction_evaluate=0), "median")
    result = strategy.start(echoing(np.nan), record({"w": vector(5)}), num_rounds=2)
    assert result.arrays["w"].numpy() == [5]


def test_a_subclass_keeps_its_own_loop_and_attributes():
    class Counting(FedAvg):
        def start(self, *args, **kwargs):
            self.starts = 1
            return super().start(*args, **kwargs)

    strategy = defend(Counting(fraction_evaluate=0), "median")
    strategy.start(echoing(1), record({"w": vector(5)}), num_rounds=1)
    assert strategy.starts == 1
    assert len(strategy.last_verdicts) == 3


def test_replies_are_left_as_they_came():
    server = MessageServer({"w": vector(0)}, "norm-clip", "FedMedian")
    replies = server._replies(
        server.strategy.configure_train, scalars(1, 2, 90, weights=[1, 1, 99]), None
    )
    server.strategy.aggregate_train(1, replies)
    assert replies[2].content["arrays"]["w"].numpy() == [90]
    assert replies[2].content["metrics"]["num-examples"] == 99


def test_a_state_dict_comes_back_loadable():
    net = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2))
    state = {name: value.numpy() for name, value in net.state_dict().items()}
    result = MessageServer(state, "median", model=net).train([Sent(state)] * 3)
    torch.testing.assert_close(dict(record(result).to_torch_state_dict()), dict(net.state_dict()))
