"""The bound on a sample's step."""

import json

import pytest
import torch

from fedsieve import Sieve
from run_config import RunConfig
from simulation.runner import run
from strategies.sieve.pace import is_calm, pace
from tests.defenses.rounds import accepted, round_of
from tests.sieve.test_decisions import Cohort


def factor(lengths, state, kept=None, model=0.0, sampled=True, **fields):
    """For updates that all point one way."""
    round = round_of(torch.tensor(lengths)[:, None], model=torch.tensor([model]), **fields)
    kept = torch.tensor(kept or [True] * len(lengths))
    scales, calm = torch.ones(len(lengths)).double(), is_calm(kept, state)
    return pace(round, kept, scales, state, clip=2, sampled=sampled, calm=calm)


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


@pytest.mark.parametrize(
    ("rejected", "taken"),
    [
        ([0] * 9, 2),
        ([0] * 8, 1.1),
        ([2] + [0] * 8, 2),
        ([3] + [0] * 8, 1.1),
        ([0] * 30 + [5], 1.1),
        ([10] + [0] * 38, 1.1),
        ([10] + [0] * 39, 2),
    ],
    ids=[
        "calm",
        "too young",
        "one and 1%",
        "one more",
        "fresh trouble",
        "old trouble",
        "forgotten",
    ],
)
def test_a_calm_federation_may_take_twice_the_usual_step(rejected, taken):
    state = steps(1)
    for count in rejected:
        factor([1.0] * 10, state, [False] * count + [True] * (10 - count))
    assert 5 * factor([5.0] * 10, state) == pytest.approx(taken)


def test_rejections_tighten_the_bound_of_their_own_round():
    state = steps(1)
    for _ in range(12):
        factor([1.0] * 10, state)
    assert 5 * factor([5.0] * 10, state, [False] * 3 + [True] * 7) == pytest.approx(1.1)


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
    for number in range(8):  # too few to show that the federation is calm
        round = cohort.round(sorted((7 * number + each) % federation for each in range(10)))
        usual = sieve.decide(round).combined(round).norm()
    round = cohort.round(attack=lambda own, cohort: 1.5 * own, attackers=range(10))
    decision = sieve.decide(round)
    assert len(accepted(decision)) == 10
    assert decision.combined(round).norm() / usual == pytest.approx(1.1 if slowed else 1.5, abs=0.1)
    told = "unusually long for a federation that is new"
    assert all((told in each.reason) == slowed for each in decision.verdicts)


def test_the_pace_lets_an_honest_sample_warm_up(tmp_path):
    def accuracy(options):
        out = tmp_path / (options or "default")
        warm_up = {"participation": 0.5, "rounds": 25, "lr": 0.03, "lr-warmup-rounds": 20}
        run(RunConfig.of({**warm_up, "defense-options": options, "out": out}))
        return json.loads((out / "summary.json").read_text())["accuracy_last_5"]

    assert accuracy("") == pytest.approx(accuracy("without=pace"), abs=0.01)
