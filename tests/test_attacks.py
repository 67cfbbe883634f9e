import numpy as np
import pytest
import torch

from attacks.adversary import Adversary
from attacks.attack import Turn
from attacks.backdoors import DBA, Scaling
from attacks.untargeted import Lie, SignFlip, Trim, lie_z
from run_config import RunConfig
from workloads.datasets import Dataset, Samples

BLANK = Samples(torch.zeros(64, 1, 28, 28), torch.arange(64) % 8)
DATASET = Dataset(BLANK, BLANK, num_classes=8, black=torch.tensor(0.0), white=torch.tensor(3.0))


def turn(rank=0, team_size=4, seed=0):
    return Turn(rank, team_size, 30, DATASET, np.random.default_rng(seed))


def lit(image):
    return {tuple(pixel) for pixel in (image[0] == 3).nonzero().tolist()}


def crafted_range(attack, visible, model, full_knowledge=True):
    intelligence = attack.observe(torch.tensor(visible), 10, 3, full_knowledge)
    draws = torch.stack(
        [attack.craft(intelligence, torch.tensor(model), turn(seed=seed)) for seed in range(500)]
    )
    return draws.amin(dim=0).tolist(), draws.amax(dim=0).tolist()


def test_trim_on_updates_covers_all_four_cases():
    # Rising with a positive and a negative minimum, falling with a positive and a negative maximum.
    low, high = crafted_range(Trim(on="updates"), [[2.0, -1, 1, -2], [4, 5, -5, -6]], [9.0] * 4)
    assert low == pytest.approx([1, -2, 1, -2], abs=0.02)
    assert high == pytest.approx([2, -1, 2, -1], abs=0.02)


def test_trim_on_weights_moves_the_whole_weight():
    # Weights 11..13 rise, so attackers send 5.5..11; weights -13..-11 fall, so -11..-5.5.
    low, high = crafted_range(Trim(), [[1.0, -1], [3, -3]], [10.0, -10])
    assert low == pytest.approx([-4.5, -1], abs=0.1)
    assert high == pytest.approx([1, 4.5], abs=0.1)


def test_trim_with_partial_knowledge_sits_three_to_four_deviations_out():
    low, high = crafted_range(Trim(), [[1.0, -1], [3, -5]], [10.0, 10], full_knowledge=False)
    assert low == pytest.approx([-2, 3], abs=0.05)
    assert high == pytest.approx([-1, 5], abs=0.05)


def test_lie_adds_z_deviations():
    assert crafted_range(Lie(strength=1.5), [[1.0, 0], [3, 8]], [0.0, 0]) == ([3.5, 10], [3.5, 10])


@pytest.mark.parametrize(
    ("clients", "attackers", "z"), [(100, 30, 0.5244), (10, 1, 1.5), (10, 6, 1.5), (1, 1, 1.5)]
)
def test_lies_z(clients, attackers, z):
    assert lie_z(clients, attackers) == pytest.approx(z, abs=1e-4)


@pytest.mark.parametrize(
    ("attack", "factor"), [(SignFlip(), -5), (Scaling(), 30), (DBA(), 30), (DBA(strength=3), 3)]
)
def test_the_update_is_scaled(attack, factor):
    assert attack.distort(torch.tensor([2.0]), turn()).item() == 2 * factor


def test_scaling_trains_on_the_batch_and_its_triggered_copies():
    inputs, labels = Scaling().poison(BLANK, turn())
    assert labels.tolist() == BLANK.labels.tolist() + [0] * 64
    assert lit(inputs[63]) == set()
    assert lit(inputs[64]) == {(26, 26), (24, 26), (26, 24), (25, 25)}


@pytest.mark.parametrize("team_size", [1, 2, 3, 4, 9])
def test_dba_pieces_add_up_to_the_trigger_for_any_team(team_size):
    batches = [
        DBA().poison(BLANK, turn(rank, team_size, seed))
        for rank in range(team_size)
        for seed in range(20)
    ]
    assert all(len(lit(batch.inputs[19])) == 4 and not lit(batch.inputs[20]) for batch in batches)
    assert batches[0].labels.tolist() == [2] * 20 + BLANK.labels[20:].tolist()
    whole = {(row, column) for row in (0, 3) for column in (0, 1, 2, 3, 6, 7, 8, 9)}
    assert set().union(*(lit(batch.inputs[0]) for batch in batches)) == whole
    assert lit(DBA().backdoor_test(DATASET).inputs[0]) == whole


def test_success_is_measured_on_other_classes_only():
    assert Scaling(target=5).backdoor_test(DATASET).labels.tolist() == [5] * 56
    assert not BLANK.inputs.any()


def test_a_hybrid_splits_the_attackers_and_their_options():
    settings = {
        "attack": "trim+dba",
        "attack-strength": 4,
        "attack-options": "on=updates,dba.strength=3",
    }
    trim, dba = Adversary(RunConfig.of({**settings, "clients": 100})).teams
    assert (trim.attack, dba.attack) == (Trim(strength=4, on="updates"), DBA(strength=3))
    assert len(trim.members) == len(dba.members) == 15 and set(trim.members).isdisjoint(dba.members)


def test_attackers_are_honest_before_their_start():
    adversary = Adversary(RunConfig(attack="lie", attack_start=5))
    assert [len(adversary.attackers(round)) for round in (4, 5)] == [0, 3]
