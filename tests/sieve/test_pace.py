"""The bound on a sample's step."""

import pytest
import torch

from fedsieve import Sieve
from strategies.sieve.pace import pace
from tests.defenses.rounds import accepted, round_of
from tests.sieve.test_decisions import Cohort


def factor(lengths, state, kept=None, model=0.0, **fields):
    """For updates that all point one way."""
    round = round_of(torch.tensor(lengths)[:, None], model=torch.tensor([model]), **fields)
    kept = torch.tensor(kept or [True] * len(lengths))
    return pace(round, kept, torch.ones(len(lengths)).double(), 2, state)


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


@pytest.mark.parametrize(("lengths", "kept"), [([0.0] * 3, None), ([1.0] * 3, [False] * 3)])
def test_a_round_that_stands_still_does_not_lower_the_bound(lengths, kept):
    state = steps(1)
    assert factor(lengths, state, kept) == 1 and state["steps"].tolist() == [1]


@pytest.mark.parametrize(
    ("federation", "without", "slowed"), [(40, "", True), (40, "pace", False), (10, "", False)]
)
def test_only_a_sample_is_slowed_and_its_verdicts_say_so(federation, without, slowed):
    cohort, sieve = Cohort(), Sieve(without=without)
    for number in range(12):
        round = cohort.round(sorted((7 * number + each) % federation for each in range(10)))
        usual = sieve.decide(round).combined(round).norm()
    round = cohort.round(attack=lambda own, cohort: 1.5 * own, attackers=range(10))
    decision = sieve.decide(round)
    assert len(accepted(decision)) == 10
    assert decision.combined(round).norm() / usual == pytest.approx(1.1 if slowed else 1.5, abs=0.1)
    assert all(("unusually long" in each.reason) == slowed for each in decision.verdicts)
