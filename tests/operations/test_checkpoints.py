"""A run that is stopped and started again, in Flower's own loops, ends as an unbroken one."""

import os
import zlib
from inspect import signature
from unittest import mock

import numpy as np
import pytest
import torch
from flwr.app import Context, Message, MetricRecord, RecordDict
from flwr.client import NumPyClient
from flwr.clientapp import ClientApp
from flwr.server import Server as FlowerServer
from flwr.server import ServerAppComponents, ServerConfig, SimpleClientManager
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg
from torch import nn

from fedsieve import GanAuth, MultiKrum, SafeFL, defend
from simulation.local import LocalGrid
from strategies.operations.checkpoint import read_snapshot, write_snapshot
from strategies.operations.records import read_records
from tests.defenses.rounds import seeded
from tests.flower.harness import LegacyServer, MessageServer, Sent, message, record, scalars, vector
from tests.flower.test_inner_strategies import INNER

NET = seeded(lambda: nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 2)))
START = {name: value.numpy() for name, value in NET.state_dict().items()}
DEFENSES = {
    "sieve": "sieve",
    "fldetector": "fldetector",
    "safefl": SafeFL(trajectory_length=3, synthetic_size=4, syngen={"iterations": 3}),
    "gan": GanAuth(warmup_rounds=2, generator={"steps": 1}),
}
ROUNDS = 5


class Crash(BaseException):
    pass


def trained(arrays, client):
    """Depends on every bit of the global model, so that any difference spreads."""
    arrays = [
        np.asarray(array, like.dtype) for array, like in zip(arrays, START.values(), strict=True)
    ]
    random = np.random.default_rng([client, *(zlib.crc32(each.tobytes()) for each in arrays)])
    return [np.asarray(each + 0.1 * random.random(each.shape), each.dtype) for each in arrays]


def training_app():
    app = ClientApp()

    @app.train()
    def train(instruction, context):
        arrays = trained(instruction.content["arrays"].to_numpy_ndarrays(), context.node_id)
        return message(Sent(dict(zip(START, arrays, strict=True))), instruction)

    return app


def play_messages(server, evaluate):
    server.inner.fraction_evaluate = 0
    result = server.strategy.start(
        LocalGrid(training_app(), 5),
        record(START),
        ROUNDS,
        evaluate_fn=lambda number, arrays: evaluate(number, arrays.to_numpy_ndarrays()),
    )
    return result.arrays.to_numpy_ndarrays()


def play_legacy(server, evaluate):
    class Client(NumPyClient):
        def __init__(self, number):
            self.number = number

        def fit(self, parameters, config):
            return trained(parameters, self.number), 10, {}

    seen = []
    server.inner.fraction_evaluate = 0
    server.inner.evaluate_fn = lambda number, arrays, _: (
        seen.append(arrays),
        evaluate(number, arrays),
    )[1]
    grid = LocalGrid(ClientApp(lambda context: Client(context.node_id).to_client()), 5)
    loop = FlowerServer(client_manager=SimpleClientManager(), strategy=server.strategy)
    components = ServerAppComponents(server=loop, config=ServerConfig(ROUNDS))
    ServerApp(server_fn=lambda _: components)(grid, Context(1, 1, {}, RecordDict(), {}))
    return seen[-1]


def run(Server, defense, inner, crash_after=None, **settings):
    """The final model and the rounds that were evaluated."""
    evaluated = []

    def evaluate(number, arrays):
        if number == crash_after:
            raise Crash
        evaluated.append(number)

    server = Server(
        START,
        DEFENSES[defense],
        inner,
        INNER[inner],
        model=NET,
        example_input=torch.zeros(1, 3),
        **settings,
    )
    return (play_legacy if Server is LegacyServer else play_messages)(server, evaluate), evaluated


@pytest.mark.parametrize(
    ("defense", "inner", "watch"),
    [
        ("sieve", "FedAvg", False),
        ("fldetector", "FedAvg", False),
        ("safefl", "FedAdam", False),
        ("safefl", "FedAvgM", False),
        ("gan", "FedYogi", False),
        ("gan", "FedAvg", False),
        ("safefl", "FedAdam", True),
    ],
)
def test_a_run_that_crashes_ends_as_an_unbroken_one(Server, tmp_path, defense, inner, watch):
    unbroken, _ = run(Server, defense, inner, watch=watch)
    settings = {"checkpoint": tmp_path / "state", "audit_log": tmp_path / "audit", "watch": watch}
    for crash_after in (1, 4):
        with pytest.raises(Crash):
            run(Server, defense, inner, crash_after, **settings)

    for expected_rounds in ([4, 5], [5]):  # the second time, nothing is left to train
        resumed, evaluated = run(Server, defense, inner, **settings)
        assert evaluated == expected_rounds
        for actual, expected in zip(resumed, unbroken, strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)
    assert [each.round for each in read_records(tmp_path / "audit").sites["node 100"]] == [
        1,
        2,
        3,
        4,
        5,
    ]


def test_a_secret_seed_is_new_for_each_run_and_survives_a_crash(Server, tmp_path):
    settings = {"seed": None, "checkpoint": tmp_path / "state", "audit_log": tmp_path / "audit"}
    with pytest.raises(Crash):
        run(Server, "gan", "FedAvg", 3, **settings)
    secret = read_snapshot(tmp_path / "state").facts["seed"]
    resumed, _ = run(Server, "gan", "FedAvg", **settings)
    unbroken, _ = run(Server, "gan", "FedAvg", seed=secret)

    np.testing.assert_equal(resumed, unbroken)
    assert read_snapshot(tmp_path / "state").facts["seed"] == secret
    assert str(secret) not in (tmp_path / "audit").read_text()
    guard = defend(FedAvg()).guard
    assert guard.seed not in (0, secret) and str(guard.seed) not in repr(guard)
    with pytest.raises(ValueError, match="belongs to another seed") as refusal:
        run(Server, "gan", "FedAvg", **settings | {"seed": 7})
    assert str(secret) not in str(refusal.value)


@pytest.mark.parametrize(("given", "used"), [(None, 0), (5, 5)])
def test_a_checkpoint_of_version_1_goes_on_with_the_seed_of_its_release(saved, given, used):
    snapshot = read_snapshot(saved)
    del snapshot.facts["seed"]
    with mock.patch("strategies.operations.checkpoint.FORMAT_VERSION", 1):
        write_snapshot(saved, snapshot)
    server = MessageServer({"w": vector(0)}, "multi-krum", checkpoint=saved, seed=given)
    assert (server.strategy.resumed_after, server.strategy.guard.seed) == (1, used)


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "state"
    MessageServer({"w": vector(0)}, "multi-krum", checkpoint=path, watch=True).train(
        scalars(1, 2, 3)
    )
    return path


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data.replace(b'round\\": 1', b'round\\": 7'),
        lambda data: b"\x80\x04N.",
    ],
    ids=["empty", "truncated", "flipped bit", "edited", "pickle"],
)
def test_a_damaged_checkpoint_is_refused_and_kept(saved, damage):
    saved.write_bytes(damaged := damage(saved.read_bytes()))
    with pytest.raises(ValueError, match="is damaged"):
        MessageServer({"w": vector(0)}, "multi-krum", checkpoint=saved)
    assert saved.read_bytes() == damaged


@pytest.mark.parametrize(
    ("start", "defense", "inner", "other"),
    [
        ({"w": vector(0, 0)}, "multi-krum", "FedAvg", "model"),
        ({"v": vector(0)}, "multi-krum", "FedAvg", "model"),
        ({"w": np.zeros(1)}, "multi-krum", "FedAvg", "model"),
        ({"w": vector(0)}, "median", "FedAvg", "defense"),
        ({"w": vector(0)}, "multi-krum", "FedAdam", "strategy"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_kept(saved, start, defense, inner, other):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match=f"belongs to another {other}"):
        MessageServer(start, defense, inner, checkpoint=saved).train(scalars(1))
    assert saved.read_bytes() == before


def test_enforcement_and_a_new_rule_go_on_from_a_watched_run(saved):
    server = MessageServer({"w": vector(0)}, MultiKrum(rule="norm-clip"), checkpoint=saved)
    server.round = 1
    assert server.train(scalars(3, 3, 3, 9, 90))["w"] == pytest.approx(3)  # from 2, clipped to 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_keeps_the_last_checkpoint_and_the_run(Server, tmp_path, caplog):
    path = tmp_path / "state"
    server = Server({"w": vector(0)}, checkpoint=path)
    server.train(scalars(1))
    before = path.read_bytes()
    (tmp_path / "state.part").symlink_to("/dev/full")

    assert server.train(scalars(2))["w"] == 2
    assert "No space left on device" in caplog.text and path.read_bytes() == before
    server.train(scalars(3))
    assert Server({"w": vector(0)}, checkpoint=path).strategy.resumed_after == 3


def play_to_the_result(path, crash_after=None, **more):
    app = training_app()

    @app.evaluate()
    def evaluate(instruction, context):
        metrics = {"num-examples": 1, "round": instruction.content["config"]["server-round"]}
        return Message(RecordDict({"metrics": MetricRecord(metrics)}), reply_to=instruction)

    def on_the_server(number, arrays):
        if number == crash_after:
            raise Crash
        return {"twice": 2 * number} if number else {"no metric": object()}

    strategy = defend(FedAvg(), checkpoint=path, seed=0)
    return strategy.start(
        LocalGrid(app, 4), record(START), ROUNDS, 60, None, None, on_the_server, **more
    )


def test_a_resumed_result_has_the_metrics_of_every_round(tmp_path):
    unbroken = play_to_the_result(tmp_path / "unbroken")
    for crash_after in (2, 4):
        with pytest.raises(Crash):
            play_to_the_result(tmp_path / "broken", crash_after)
    resumed = play_to_the_result(tmp_path / "broken")
    assert resumed.train_metrics_clientapp == unbroken.train_metrics_clientapp
    for number in (1, 2, 3, 4, 5):
        assert resumed.train_metrics_clientapp[number]["fedsieve-absent"] == 0
        assert resumed.evaluate_metrics_clientapp[number]["round"] == number
        assert resumed.evaluate_metrics_serverapp[number]["twice"] == 2 * number


@pytest.mark.skipif("should_stop" not in signature(FedAvg.start).parameters, reason="older Flower")
def test_a_run_that_stopped_early_stops_there_again_when_it_is_resumed(tmp_path):
    seen = []

    def should_stop(number, result):
        seen.append(result.evaluate_metrics_serverapp[number]["twice"])
        return len(result.train_metrics_clientapp) == 3

    results = [play_to_the_result(tmp_path / "state", should_stop=should_stop) for _ in range(2)]
    assert seen == [2, 4, 6, 2, 4, 6]
    np.testing.assert_equal(*(each.arrays.to_numpy_ndarrays() for each in results))
