import pytest
import torch
from flwr.app import Context, RecordDict
from flwr.clientapp import ClientApp
from flwr.server import LegacyContext, ServerConfig
from flwr.server import strategy as legacy
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.serverapp.strategy import (
    Bulyan,
    DifferentialPrivacyServerSideFixedClipping,
    FedAvg,
    FedXgbBagging,
)
from torch import nn

from fedsieve import Krum, SafeFL, check, defend
from simulation.local import LocalGrid
from tests.flower.harness import parameters, vector

MODEL = {"model": nn.Linear(3, 2), "example_input": torch.zeros(1, 3)}


def test_a_sound_set_up_has_no_problem():
    assert check(FedAvg(), "safefl-cl", clients=10, **MODEL) == []


def test_every_problem_is_listed_with_an_alternative():
    strategy = DifferentialPrivacyServerSideFixedClipping(FedXgbBagging(), 1, 1, 4)
    defense = SafeFL(rule=Krum(num_malicious=2))
    problems = check(strategy, defense, clients=4, secure_aggregation=True)
    topics = ["privacy", "NumPy arrays", "Secure aggregation", "needs 7 clients", "pass model="]
    assert all(
        topic in each.problem and each.alternative
        for topic, each in zip(topics, problems, strict=True)
    )
    with pytest.raises(
        ValueError, match=r"(?s)privacy.*NumPy arrays.*needs 7 clients.*pass model="
    ):
        defend(strategy, defense, clients=4)


@pytest.mark.parametrize(
    ("strategy", "clients"),
    [(Bulyan(), 10), (legacy.FedAvg(accept_failures=False), 10), (FedAvg(), 2)],
)
def test_a_lesser_problem_is_only_logged(strategy, clients, caplog):
    (problem,) = check(strategy, "median", clients=clients)
    defend(strategy, "median", clients=clients)
    assert not problem.blocking and str(problem) in caplog.text


def test_a_model_without_a_second_derivative_is_found_before_round_25():
    model = {**MODEL, "model": nn.Sequential(nn.Linear(3, 3), nn.Hardsigmoid(), nn.Linear(3, 2))}
    (problem,) = check(FedAvg(), "safefl-cl", **model)
    assert "second derivative" in problem.problem
    assert check(FedAvg(), "gan-mean", **model) == []


def test_flowers_secure_aggregation_is_refused_before_any_message():
    grid = LocalGrid(ClientApp(), 3)
    strategy = defend(legacy.FedAvg(initial_parameters=parameters({"w": vector(0)})), "median")
    context = LegacyContext(Context(1, 1, {}, RecordDict(), {}), ServerConfig(1), strategy)
    with pytest.raises(ValueError, match="Secure aggregation"):
        DefaultWorkflow(fit_workflow=SecAggPlusWorkflow(3, 2))(grid, context)
