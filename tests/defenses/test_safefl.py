import math

import pytest
import torch
from torch import nn

from fedsieve import SafeFL
from strategies.network import Network
from strategies.parts.syngen import LiteralSynGen, SynGen
from tests.defenses.rounds import Federation, accepted, round_of

SHORT = {"trajectory_length": 6, "synthetic_size": 12}


def scored(defense, margins):
    """One probe of class 0, on which client i's logits are (0, margins[i])."""
    network = Network.copy_of(nn.Linear(1, 2, bias=False), torch.zeros(1, 1)).taking(
        {"weight": (2, 1)}
    )
    defense.load_state_dict({"inputs": torch.ones(1, 1), "labels": torch.tensor([[1.0, 0.0]])})
    return defense.decide(round_of([[0, margin] for margin in margins], network=network))


def margin_for(loss):
    return math.log(math.exp(loss) - 1)


def test_ml_keeps_losses_up_to_the_median_and_weighs_by_their_inverse():
    decision = scored(SafeFL(variant="ml"), map(margin_for, [1, 8, 2, 4, 9]))
    assert [each.score for each in decision.verdicts] == pytest.approx([1, 8, 2, 4, 9])
    assert accepted(decision) == [0, 2, 3]
    assert (decision.weights / decision.weights.sum()).tolist() == pytest.approx(
        [4 / 7, 2 / 7, 1 / 7]
    )


def test_cl_keeps_the_largest_cluster_even_against_lower_losses():
    decision = scored(SafeFL(), map(margin_for, [5, 5.1, 4.9, 5.05, 4.95, 0.1, 20]))
    assert accepted(decision) == [0, 1, 2, 3, 4]


def test_a_model_that_overflows_on_the_probes_is_rejected():
    federation = Federation(nn.Sequential(nn.Linear(6, 3), nn.Linear(3, 3), nn.Linear(3, 3)))
    defense = SafeFL()
    defense.load_state_dict({"inputs": torch.ones(2, 6), "labels": torch.eye(3)[:2]})
    round = federation.next_round(attack=False)
    round.updates[0] = 1e17
    assert defense.decide(round).verdicts[0][1:] == (
        False,
        None,
        "its model overflows on the synthetic data",
    )


def test_detection_starts_in_the_round_that_completes_the_trajectory():
    federation, defense = Federation(), SafeFL(**SHORT)
    decisions = [federation.play(defense) for _ in range(8)]
    assert [each.verdicts[0].reason.startswith("warm-up") for each in decisions] == [True] * 5 + [
        False
    ] * 3
    assert all(accepted(each) == [0, 1, 2, 3, 4, 5] for each in decisions[:5])
    assert defense.state_dict().keys() == {"inputs", "labels", "distances"}
    assert defense.state_dict()["inputs"].shape == (12, 6)


@pytest.mark.parametrize("variant", ["cl", "ml"])
@pytest.mark.parametrize("clustering", ["kmeans", "meanshift", "dbscan"])
def test_every_clustering_finds_attackers_at_both_stages(variant, clustering):
    federation = Federation()
    defense = SafeFL(
        variant=variant, warmup_clustering=clustering, loss_clustering=clustering, **SHORT
    )
    for _ in range(8):
        assert {6, 7}.isdisjoint(accepted(federation.play(defense)))


def test_the_default_syngen_converges():
    federation, defense = Federation(), SafeFL(syngen=SynGen(iterations=150), **SHORT)
    for _ in range(6):
        federation.play(defense, attack=False)
    distances = defense.state_dict()["distances"]
    assert distances[0] > 0.8 and distances[-10:].mean() < 0.2


def test_literal_syngen_takes_the_papers_gradient_step():
    # Zero weights on one input x: the inner step is 0.1 * x * (y - 1/2), here (0.05 x, -0.05 x).
    network = Network.copy_of(nn.Linear(1, 2, bias=False), torch.zeros(1, 1)).taking(
        {"weight": (2, 1)}
    )
    round = round_of([[0, 0]], network=network)
    trajectory = torch.tensor([[0.0, 0.0], [1.0, -1.0]])
    probes, _ = LiteralSynGen(iterations=1, label_scale=50).synthesize(round, trajectory, 1)
    x = torch.randn(1, generator=round.generator()).item()
    assert probes.inputs.item() == pytest.approx(x - 0.1 * 4 * 0.05 * (0.05 * x - 1))


def test_a_trajectory_that_stands_still_gives_finite_probes():
    federation, defense = Federation(), SafeFL(**SHORT)
    for _ in range(6):
        decision = defense.decide(federation.next_round())
    assert all(math.isfinite(each.score) for each in decision.verdicts)


def test_steps_must_fit_the_trajectory():
    assert SynGen().span(25) == SynGen().span(30) == 15
    with pytest.raises(ValueError, match="below trajectory_length"):
        SafeFL(trajectory_length=10, syngen={"steps": 10})
