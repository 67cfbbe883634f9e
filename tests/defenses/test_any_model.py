"""Both papers' defenses on many kinds of model, on each device, and across a restart."""

import math

import pytest
import torch
from safetensors.torch import load, save
from torch import nn

from fedsieve import GanAuth, SafeFL
from strategies.network import Network
from tests.defenses.rounds import Federation, accepted, seeded


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cells, self.head = nn.LSTM(4, 8, batch_first=True), nn.Linear(8, 3)

    def forward(self, sequences):
        return self.head(self.cells(sequences)[0][:, -1])


def tied():
    first, second = nn.Linear(6, 6), nn.Linear(6, 6)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second, nn.Linear(6, 3))


MODELS = {
    "batchnorm table": (
        lambda: nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3)),
        (5,),
    ),
    "batchnorm image": (
        lambda: nn.Sequential(
            nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(60, 3)
        ),
        (3, 5, 7),
    ),
    "volume": (
        lambda: nn.Sequential(nn.Conv3d(1, 2, 2), nn.Flatten(), nn.Linear(16, 3)),
        (1, 3, 3, 3),
    ),
    "attention": (
        lambda: nn.Sequential(
            nn.TransformerEncoderLayer(4, 2, 8, 0, batch_first=True), nn.Flatten(), nn.Linear(12, 3)
        ),
        (3, 4),
    ),
    "recurrent": (Recurrent, (3, 4)),
    "tied": (tied, (6,)),
}
DEFENSES = {
    "safefl": lambda: SafeFL(trajectory_length=4, synthetic_size=9, syngen={"iterations": 15}),
    "gan": lambda: GanAuth(warmup_rounds=3),
}
CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", DEFENSES)
def test_attackers_are_found(name, model, device):
    build, shape = MODELS[model]
    federation, defense = Federation(seeded(build), shape, device), DEFENSES[name]()
    decision = [federation.play(defense) for _ in range(4)][-1]
    assert all(
        math.isfinite(each.score) and "synthetic" in each.reason for each in decision.verdicts
    )
    assert accepted(decision) and {6, 7}.isdisjoint(accepted(decision))


@pytest.mark.parametrize("name", DEFENSES)
def test_a_restart_from_saved_state_changes_nothing(name):
    unbroken, restarted, defense = Federation(), Federation(), DEFENSES[name]()
    state = save({})
    for _ in range(6):
        fresh = DEFENSES[name]()
        fresh.load_state_dict(load(state))
        assert restarted.play(fresh).verdicts == unbroken.play(defense).verdicts
        state = save(fresh.state_dict())


def test_batch_statistics_replace_the_running_ones():
    network = Network.copy_of(nn.BatchNorm1d(2, eps=1e-12), torch.zeros(1, 2)).taking(
        {"weight": (2,), "bias": (2,)}
    )
    parameters, inputs = torch.tensor([1.0, 1, 0, 0]), torch.tensor([[1.0, 10], [3, 30]])
    running = {"running_mean": torch.tensor([1.0, 0]), "running_var": torch.tensor([4.0, 100])}
    assert network.logits(parameters, running, inputs).flatten().tolist() == pytest.approx(
        [0, 1, 1, 3]
    )
    own = network.on_batch_statistics(running)
    assert network.logits(parameters, own, inputs).flatten().tolist() == pytest.approx(
        [-1, -1, 1, 1]
    )


def test_of_tied_weights_the_one_that_clients_load_is_scored():
    first, second = nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False)
    second.weight = first.weight
    network = Network.copy_of(nn.Sequential(first, second), torch.zeros(1, 2))
    parameters = torch.cat([torch.eye(2).flatten(), 3 * torch.eye(2).flatten()])
    logits = network.taking({"0.weight": (2, 2), "1.weight": (2, 2)}).logits(
        parameters, {}, torch.ones(1, 2)
    )
    assert logits.tolist() == [[9, 9]]
