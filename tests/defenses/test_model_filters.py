"""FLTrust, DeepSight, BackdoorIndicator and FedREDefense."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from flwr.serverapp.strategy import FedAvg
from torch import nn
from torch.nn.utils import parameters_to_vector
from torch.utils.data import TensorDataset

from fedsieve import BackdoorIndicator, DeepSight, FedREDefense, FLTrust, defend
from strategies.conformance import federation as small
from strategies.defenses.deepsight import normalised_energies, threshold_exceedings
from strategies.network import Network
from tests.defenses.rounds import Federation, accepted, round_of, seeded
from tests.defenses.test_any_model import CUDA, MODELS
from tests.flower.harness import Sent


def round_on(net, inputs, updates, device=None, **fields):
    shapes = {name: tuple(value.shape) for name, value in net.named_parameters()}
    network = Network.copy_of(net, torch.zeros(1, inputs), device).taking(shapes)
    defaults = {"model": parameters_to_vector(net.parameters()).detach()}
    return round_of(updates, network=network, shapes=shapes, **defaults | fields)


def fltrust_on(updates, **fields):
    """The server's own update is (0.5, -0.5)."""
    defense = FLTrust(data=(torch.ones(1, 1), torch.tensor([0])), lr=1)
    net = nn.Linear(1, 2, bias=False)
    round = round_on(net, 1, updates, model=torch.tensor([30.0, 30]), **fields)
    return defense.decide(round), round


def test_fltrust_weighs_by_cosine_and_stretches_as_well_as_shrinks():
    decision, round = fltrust_on([[2, -2], [0.01, 0], [-1, 1], [0, 0]])
    assert accepted(decision) == [0, 1]
    expected = np.array([0.5 + 0.5, -0.5]) / (1 + 0.5**0.5)
    assert decision.combined(round).tolist() == pytest.approx(expected, abs=1e-5)


def test_fltrust_keeps_the_model_when_it_trusts_nobody():
    decision, round = fltrust_on([[-1, 1], [-2, 1]])
    assert decision.combined(round).tolist() == [0, 0]


def test_a_client_that_only_the_operator_admits_gets_the_usual_weight():
    decision, _ = fltrust_on([[2, -2], [-1, 1]], admitted=frozenset([1]))
    assert decision.weights.tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (None, r"Pass FLTrust\(data="),
        ((torch.zeros(5, 7), torch.zeros(5)), r"shape \(5, 7\)"),
        ((np.zeros((5, 6)), np.arange(5)), "one class from 0 to 3"),
        ((torch.full((5, 6), torch.nan), torch.zeros(5)), "- The server's samples hold NaN"),
        (TensorDataset(torch.zeros(5, 7), torch.zeros(5)), r"shape \(5, 7\)"),
        (torch.zeros(2, 6), r"Pass \(inputs, labels\)"),
    ],
)
def test_fltrust_checks_its_data_before_training(data, complaint):
    with pytest.raises(ValueError, match=complaint) as refusal:
        defend(FedAvg(), FLTrust(data=data), model=small.plain(), example_input=torch.zeros(1, 6))
    assert "median" not in str(refusal.value)


def test_deepsight_refuses_two_classes_since_training_moves_both_equally():
    net, example = seeded(lambda: nn.Linear(6, 2)), torch.ones(1, 6)
    nn.functional.cross_entropy(net(example), torch.tensor([0])).backward()
    energies = normalised_energies(net.weight.grad[None], net.bias.grad[None])
    assert threshold_exceedings(energies).tolist() == [2]  # although it saw one class alone
    with pytest.raises(ValueError, match="no attacker on a model with two classes"):
        defend(FedAvg(), DeepSight(), model=net, example_input=example)

    # With three, the rows can be 2, -1 and -1, whose squares are a quarter of the greatest.
    three = normalised_energies(torch.tensor([[[2.0], [-1], [-1]]]), None)
    assert threshold_exceedings(three).tolist() == [1]
    defend(FedAvg(), DeepSight(), model=nn.Linear(6, 3), example_input=example)


def test_deepsights_energies_and_exceedings():
    weights = torch.tensor([[[1.0, -2], [1, 1], [0, 0], [2, 0]]])
    energies = normalised_energies(weights, torch.tensor([[1.0, 0, -1, 1]]))
    assert energies[0] * 30 == pytest.approx([16, 4, 1, 9])
    assert threshold_exceedings(energies).tolist() == [2]  # above a quarter of 16


def test_deepsight_drops_the_cluster_that_touches_one_class_and_clips_the_rest():
    random = torch.Generator().manual_seed(0)
    updates = 0.1 * torch.randn(10, 70, generator=random).sign()
    updates[0] *= 50  # in no cluster, but not suspicious
    updates[7:] = 0.001 * torch.randn(3, 70, generator=random)
    updates[7:, :6] += 1
    decision = DeepSight().decide(round_on(seeded(lambda: nn.Linear(6, 10)), 6, updates))
    assert accepted(decision) == list(range(7))
    median = (0.7**0.5 + float(updates[1:7].norm(dim=1).max())) / 2
    assert float(decision.scales[0]) == pytest.approx(median / (5 * 70**0.5))


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_the_indicator_is_judged_by_class_and_on_its_own_statistics(device):
    net = seeded(lambda: nn.Sequential(nn.Linear(30, 64), nn.BatchNorm1d(64), nn.Linear(64, 4)))
    defense = BackdoorIndicator(data=50 + seeded(lambda: torch.randn(12, 30)), epochs=100, lr=0.05)
    round = round_on(net, 30, torch.zeros(3, 2372), device, buffers=dict(net.named_buffers()))
    planted = defense.before_broadcast(round)
    one_class = torch.zeros(2372)
    one_class[-1] = 1000  # right on a quarter of the task
    updates = torch.stack([0 * planted, one_class, 0 * planted])
    last = slice(-260, None)
    updates[2, last] = -2 * planted[last]  # has unlearned it
    decision = defense.decide(replace(round, model=planted, updates=updates))
    assert [each.score for each in decision.verdicts] == [1, 1, 0]
    assert accepted(decision) == [2]


def test_the_indicator_goes_out_and_leaves_no_trace_when_nobody_is_accepted(Server):
    net = seeded(small.plain)
    start = {name: value.numpy() for name, value in net.state_dict().items()}
    defense = BackdoorIndicator(size=8, epochs=3, threshold=1e-9)
    server = Server(start, defense, model=net, example_input=torch.zeros(1, 6))

    after = server.train([Sent(start)] * 3)
    assert server.rejected == [0, 1, 2]
    assert not torch.equal(
        server.strategy.guard.sent.parameters, parameters_to_vector(net.parameters())
    )
    assert all(np.array_equal(after[name], start[name]) for name in start)


def test_the_indicator_refuses_watch_mode():
    with pytest.raises(ValueError, match="watch mode"):
        settings = {"model": small.plain(), "example_input": torch.zeros(1, 6), "watch": True}
        defend(FedAvg(), "backdoor-indicator", **settings)


@pytest.mark.parametrize("ban", [False, True])
def test_fedredefense_reproduces_training_but_not_noise_or_overflow(ban):
    net = seeded(lambda: nn.Sequential(nn.Linear(6, 99), nn.BatchNorm1d(99), nn.Linear(99, 3)))
    federation, defense = Federation(net), FedREDefense(ban=ban, iterations=40)
    round = federation.next_round(attack=False).subset([0, 1, 2, 3])
    round.updates[0] = 1e17
    round.updates[1] = 0.1 * torch.randn(len(round.model), generator=round.generator())
    assert accepted(defense.decide(round)) == [2, 3]
    later = defense.decide(federation.next_round(attack=False).subset([0, 1, 2, 3]))
    assert accepted(later) == ([2, 3] if ban else [0, 1, 2, 3])


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("model", MODELS)
def test_each_runs_on_any_model(model, device):
    build, shape = MODELS[model]
    federation = Federation(seeded(build), shape, device)
    labels = torch.arange(30) % 3
    round = federation.next_round()
    trusting = FLTrust(data=(federation.centres[labels], labels))
    assert accepted(trusting.decide(round)) == list(range(6))
    indicator = BackdoorIndicator(size=9, epochs=2)
    indicator.before_broadcast(round)
    for defense in (DeepSight(samples=8), FedREDefense(iterations=2, steps=2), indicator):
        assert all(np.isfinite(each.score) for each in defense.decide(round).verdicts)
