"""The bound on a sample's step."""

import pytest
import torch

from fedsieve import Sieve
from strategies.sieve.pace import pace
from tests.defenses.rounds import accepted, round_of
from tests.sieve.test_decisions import Cohort


def factor(lengths, state, kept=None, model=0.0, sampled=True, **fields):
    """For updates that all point one way."""
    round = round_of(torch.tensor(lengths)[:, None], model=torch.tensor([model]), **fields)
    kept = torch.tensor(kept or [True] * len(lengths))
    return pace(round, kept, torch.ones(len(lengths)).double(), state, clip=2, sampled=sampled)


def steps(*lengths):
    return {"steps": torch.tensor(lengths).double()}


@pytest.mark.parametrize(
    ("earlier", "step", "taken"),
    [
        ([1] * 8, 0.5, 0.5),
        ([1] * 8, 5, 1.1),
        ([1] * 20 + [100] * 15, 100, 1.1),
        ([1] * 30 + [0.1] * 8, 1, 0.11),
        ([1] * 40 + [3] * 20, 3, 3),
    ],
    ids=["short", "a blow", "a long wreck", "after convergence", "a lasting rise"],
)
def test_a_step_is_at_most_a_tenth_longer_than_usual(earlier, step, taken):
    state = steps(*earlier)
    assert step * factor([float(step)] * 3, state) == pytest.approx(taken)
    assert state["steps"][-1].item() == pytest.approx(step) and len(state["steps"]) <= 40


@pytest.mark.parametrize(("model", "taken"), [(0.0, 4), (80.0, 10), (8000.0, 50)])
def test_a_first_step_is_bounded_by_the_short_updates_or_by_the_model(model, taken):
    state, kept = {}, [False] * 3 + [True] * 7
    found = factor([1.0, 1.0, 2.0] + [50.0] * 7, state, kept, model)
    assert 50 * found == pytest.approx(taken) and state["steps"].item() == pytest.approx(taken)


def test_one_short_update_does_not_hold_a_small_first_round_back():
    assert factor([0.1, 4.0, 4.0, 4.0], {}) == 1


@pytest.mark.parametrize(("model", "taken"), [(300.0, 3), (1000.0, 5)])
def test_a_step_of_a_hundredth_of_the_model_is_always_taken(model, taken):
    assert 5 * factor([5.0] * 3, steps(1, 1, 1), model=model) == pytest.approx(taken)


@pytest.mark.parametrize(("size", "expected"), [(4, 1.1 / 2), (9, 1)])
def test_a_site_that_dwarfs_the_rest_is_left_out_of_the_step(size, expected):
    found = factor([1.0, 1.0, 1.0, 1.0, 3.0], steps(1, 1, 1), sizes=[1, 1, 1, 1, size])
    assert found == pytest.approx(expected)


def test_full_rounds_set_the_pace_for_a_round_with_dropouts():
    state = steps(1)
    assert [factor([4.0] * 3, state, sampled=False) for _ in range(3)] == [1, 1, 1]
    assert 20 * factor([20.0] * 3, state) == pytest.approx(4.4)


@pytest.mark.parametrize(("lengths", "kept"), [([0.0] * 3, None), ([1.0] * 3, [False] * 3)])
def test_a_round_that_stands_still_does_not_lower_the_bound(lengths, kept):
    state = steps(1)
    assert factor(lengths, state, kept) == 1 and state["steps"].tolist() == [1]


@pytest.mark.parametrize(
    ("federation", "without", "slowed"), [(40, "", True), (40, "pace", False), (10, "", False)]
)
def test_only_a_sample_is_slowed_and_its_verdicts_say_so(federation, without, slowed):
    cohort, sieve = Cohort(), Sieve(without=without)
    cohort.model /= 10  # or every step is a slight one
    for number in range(12):
        round = cohort.round(sorted((7 * number + each) % federation for each in range(10)))
        usual = sieve.decide(round).combined(round).norm()
    round = cohort.round(attack=lambda own, cohort: 1.5 * own, attackers=range(10))
    decision = sieve.decide(round)
    assert len(accepted(decision)) == 10
    assert decision.combined(round).norm() / usual == pytest.approx(1.1 if slowed else 1.5, abs=0.1)
    assert all(("unusually long" in each.reason) == slowed for each in decision.verdicts)
