"""What `defend` takes, refuses and imports."""

import copy
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from flwr.app import ConfigRecord
from flwr.clientapp import ClientApp
from flwr.common import Code, FitRes, Status
from flwr.server import SimpleClientManager
from flwr.server import strategy as legacy
from flwr.serverapp import strategy as modern
from torch import nn

import fedsieve
from fedsieve import GanAuth, Krum, Median, SafeFL, Sieve, defend
from simulation.local import LocalGrid
from tests.flower.harness import Sent, clients, parameters, record, scalars, vector

NET = nn.Linear(3, 2)
X = torch.zeros(1, 3)


@pytest.mark.parametrize("api", [legacy, modern])
def test_it_returns_a_strategy_of_the_same_api_with_sieve(api):
    strategy = defend(api.FedAvg(), model=NET, example_input=X)
    assert isinstance(strategy, api.Strategy)
    assert strategy.defense == Sieve()
    assert strategy.last_verdicts == []


def test_verdicts_come_by_node_id_whatever_the_reply_order(Server):
    server = Server({"w": vector(0)}, Krum(num_malicious=1))
    server.train(scalars(0, 1, 2, 6, 7), order=[4, 2, 0, 1, 3])
    assert [each[:3] for each in server.verdicts] == [
        (100, False, 5),
        (101, True, 2),
        (102, False, 5),
        (103, False, 17),
        (104, False, 26),
    ]


@pytest.mark.parametrize(
    "defense", [SafeFL(trajectory_length=2, syngen={"iterations": 2}), GanAuth(warmup="pretrained")]
)
def test_the_callers_model_defense_and_random_state_are_untouched(Server, defense):
    net = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))
    before, random_state = copy.deepcopy(net.state_dict()), torch.get_rng_state()
    server = Server(
        {name: value.numpy().copy() for name, value in before.items()},
        defense,
        model=net,
        example_input=X,
    )
    for _ in range(3):
        server.train(
            [
                Sent(server.model | {"0.bias": server.model["0.bias"] + step})
                for step in (0.1, 0.2, 0.3)
            ]
        )

    assert all(each.score is not None for each in server.verdicts)
    torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)
    assert net.training and all(
        each.grad is None and each.requires_grad for each in net.parameters()
    )
    assert torch.equal(torch.get_rng_state(), random_state)
    assert defense.state_dict() == {}


PRIVATE = [
    lambda api, inner: api.DifferentialPrivacyServerSideFixedClipping(inner, 1.0, 1.0, 3),
    lambda api, inner: api.DifferentialPrivacyClientSideFixedClipping(inner, 1.0, 1.0, 3),
    lambda api, inner: api.DifferentialPrivacyServerSideAdaptiveClipping(inner, 0.1, 30),
    lambda api, inner: api.DifferentialPrivacyClientSideAdaptiveClipping(inner, 0.1, 30),
]


@pytest.mark.parametrize("api", [legacy, modern])
@pytest.mark.parametrize("private", PRIVATE)
def test_differential_privacy_inside_is_refused(api, private):
    with pytest.raises(ValueError, match="weaken the privacy"):
        defend(private(api, api.FedAvg()), "median")


@pytest.mark.parametrize("private", PRIVATE)
def test_differential_privacy_around_is_refused_before_training(private):
    model = {"w": vector(0)}
    with pytest.raises(ValueError, match="weaken the privacy"):
        outer = private(modern, defend(modern.FedAvg(), "median"))
        outer.configure_train(1, record(model), ConfigRecord(), LocalGrid(ClientApp(), 3))
    with pytest.raises(ValueError, match="weaken the privacy"):
        private(legacy, defend(legacy.FedAvg(), "median")).configure_fit(
            1, parameters(model), clients(3)
        )


@pytest.mark.parametrize(
    ("defense", "settings", "message"),
    [
        ("safefl_cl", {}, "Did you mean 'safefl-cl'"),
        ("oracle", {}, "only in `fedsieve run`"),
        (Median, {}, "an instance"),
        ("safefl-cl", {}, "pass model="),
        ("gan-mean", {"model": NET}, "example_input="),
        ("safefl-cl", {"model": NET, "example_input": torch.zeros(3)}, "batch axis first"),
        (
            "safefl-cl",
            {"model": nn.EmbeddingBag(5, 2), "example_input": X.long()},
            "must be floats",
        ),
        ("safefl-cl", {"model": nn.Linear(3, 1), "example_input": X}, "two classes or more"),
        ("safefl-cl", {"model": NET, "example_input": (1, 3)}, "not a tuple"),
        ("median", {"node_wait": "300"}, "node_wait= is a number"),
        ("median", {"model": NET.state_dict()}, "torch.nn.Module"),
    ],
)
def test_what_cannot_work_is_refused_at_once(defense, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        defend(modern.FedAvg(), defense, **settings)


def test_a_mistyped_option_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'num_malicious'"):
        Krum(num_malicious_nodes=1)


@pytest.mark.parametrize(
    ("settings", "message"), [({"model": NET}, "does not match"), ({"buffers": ["v"]}, "buffers=")]
)
def test_a_description_of_another_model_is_refused_before_training(Server, settings, message):
    with pytest.raises(ValueError, match=message):
        Server({"w": vector(0)}, "median", **settings).train(scalars(1))


@pytest.mark.parametrize(
    ("array", "message"), [(vector(float("nan")), "NaN"), (b"trees", "NumPy arrays")]
)
def test_an_unusable_initial_model_is_refused(Server, array, message):
    with pytest.raises(ValueError, match=message):
        Server({"w": array}, "median").train(scalars(1))


def test_legacy_clients_with_only_a_text_id_get_verdicts():
    strategy, manager = defend(legacy.FedAvg(), "median"), SimpleClientManager()
    for cid in ("9f2c", "b71e"):
        manager.register(SimpleNamespace(cid=cid))
    asked = strategy.configure_fit(1, parameters({"w": vector(0)}), manager)
    result = FitRes(Status(Code.OK, ""), parameters({"w": vector(1)}), 5, {})
    strategy.aggregate_fit(1, [(client, result) for client, _ in asked], [])
    assert len({each.node_id for each in strategy.last_verdicts if each.accepted}) == 2


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_importing_defend_needs_none_of_the_apps(tmp_path):
    ours = ["attacks", "client_app", "run_config", "server_app", "simulation", "workloads"]
    for name in ours:
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s own module')")
    unwanted = {*ours, "ray", "torchvision"}
    code = f"import sys; from fedsieve import *; print({unwanted} & set(sys.modules))"
    assert python(code, tmp_path).stdout == "set()\n"


@pytest.mark.parametrize("path", ["strategies.py", "strategies/__init__.py"])
def test_a_users_own_strategies_module_is_named(tmp_path, path):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).touch()
    assert (
        f"{path} shadows fedsieve's own package"
        in python("from fedsieve import defend", tmp_path).stderr
    )


def test_every_public_name_exists():
    assert [getattr(fedsieve, name).__name__ for name in fedsieve.__all__] == fedsieve.__all__


@pytest.mark.parametrize("seed", [0.5, "0", -1])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(ValueError, match="seed= is a whole number"):
        defend(modern.FedAvg(), seed=seed)
