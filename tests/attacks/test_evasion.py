from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from attacks.evasion.evasive import Evasive, EvasiveBackdoor
from attacks.evasion.layers import dealt, shapes_of, unsketched
from attacks.evasion.moves import Move, best_updates, moves
from attacks.view import Outcome
from strategies.sieve.sketches import _ROWS, fold
from tests.attacks.helpers import dataset, linear, turn, view
from tests.runs.helpers import simulate


def briefed(rehearse=None):
    """Honest updates of length 5 around (3, 0), and a push along the second axis."""
    memory = {"push": torch.tensor([0.0, 2]), "shapes": torch.tensor([[2, 1]])}
    seen = view([[3, 4], [3, -4]], own=[[1.0, 0], [3.0, 2]], rehearse=rehearse)
    return replace(seen, memory=memory | {"seed": torch.tensor(0)})


def within(limit, log):
    def rehearse(updates):
        log.append(updates)
        accepted = updates.norm(dim=1) <= limit
        return Outcome(accepted, (updates * accepted[:, None]).mean(dim=0))

    return rehearse


def test_rows_are_dealt_out_in_turn():
    shapes = shapes_of(dict(nn.Linear(2, 3).named_parameters()) | {"scalar": torch.tensor(1.0)})
    assert shapes.tolist() == [[3, 2], [3, 1], [1, 1]]
    assert dealt(torch.arange(1, 11), shapes, 2).tolist() == [
        [1, 2, 0, 0, 5, 6, 7, 0, 9, 10],
        [0, 0, 3, 4, 0, 0, 0, 8, 0, 0],
    ]


@given(st.integers(1, 80), st.integers(2, 300), st.integers(0, 99))
def test_an_unsketched_push_is_the_nearest_that_folds_to_zero(rows, columns, seed):
    push = torch.randn(rows * (columns + 1), generator=torch.Generator().manual_seed(seed))
    hidden = unsketched(push, torch.tensor([[rows, columns], [rows, 1]]), seed)
    matrix = hidden[:-rows].view(1, rows, columns)
    assert fold(matrix, 1, _ROWS, seed).abs().max() < 1e-4
    assert hidden[-rows:].equal(push[-rows:])
    assert float(hidden @ (push - hidden)) == pytest.approx(0, abs=1e-2)


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("dealt", [[1, 0], [3, 12]]),
        ("spread", [[-1, 9], [1, 11]]),
        ("lone", [[1, 0], [3, 12]]),
        ("mean", [[3, 10], [3, 10]]),
        ("signs", [[3, 8], [3, 8]]),
        ("noisy", [[0, 10], [0, 10]]),  # the honest updates vary along the push alone
    ],
)
def test_each_move_at_a_factor_of_two(name, sent):
    seen = briefed()
    assert moves(seen, seen.memory["push"], 0.1)[name].at(2).tolist() == sent


def test_the_best_move_is_tuned_within_the_budget_and_none_leaves_the_updates_honest():
    log, origins = [], torch.zeros(2, 2)
    ways = [Move(origins, torch.tensor(each)) for each in ([1.0, 0], [0.0, 1])]

    def sent(limit):
        seen = briefed(within(limit, log))
        return best_updates(seen, ways, lambda update: float(update[1]), ceiling=99, trials=5)

    assert sent(10).tolist() == [[0, 8], [0, 8]]
    assert [each[0].tolist() for each in log] == [[1, 0], [0, 1], [0, 4], [0, 16], [0, 8]]
    assert sent(0).tolist() == [[1, 0], [3, 2]]


@pytest.mark.parametrize("trials", [1, 6, 10])
@pytest.mark.parametrize("kind", [Evasive, EvasiveBackdoor])
def test_no_more_than_the_trials_are_rehearsed(kind, trials):
    log = []
    kind(trials=trials).observe(briefed(within(30, log)))
    assert len(log) == trials


@pytest.mark.parametrize("kind", [Evasive, EvasiveBackdoor])
def test_only_an_attacker_with_the_seed_tries_the_unsketched_push(kind):
    def third_trial(**options):
        log = []
        kind(trials=3, **options).observe(briefed(within(30, log)))
        return log[2].tolist()

    seen = briefed()
    known = moves(seen, seen.memory["push"], kind().disguise)
    assert third_trial() == known["unsketched"].at(1).tolist()
    assert third_trial(knows_seed=False) == known[kind.repertoire[3]].at(1).tolist()


def test_the_push_is_a_running_mean_of_unit_gradients():
    at = turn(dataset([[2.0]], [0], classes=2), linear([[0], [0]]), memory={"push": torch.ones(2)})
    half = 0.4 * 0.5**0.5
    assert Evasive().learn(at)["push"].tolist() == pytest.approx([0.6 - half, 0.6 + half])


def test_a_backdoor_gains_nothing_by_overshooting():
    assert [EvasiveBackdoor(strength=2).harm(each) for each in (1, 2, 5)] == [1, 2, -1]


def test_both_get_past_the_median(tmp_path):
    settings = {"defense": "median", "partition": "dirichlet", "rounds": 12}
    clean = simulate(tmp_path / "clean", **settings)["accuracy"]
    assert simulate(tmp_path / "push", attack="evasive", **settings)["accuracy"] < clean - 0.1
    planted = simulate(tmp_path / "backdoor", attack="evasive-backdoor", **settings)
    assert planted["attack_success_rate"] > 0.5
