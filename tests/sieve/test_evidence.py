"""Sieve's parts, on values worked out by hand."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fedsieve import Decision
from strategies.sieve import kinship, lengths, reasons
from strategies.sieve.calibration import Cohort, deviations, reversal
from strategies.sieve.champions import champions, undone
from strategies.sieve.contradiction import contradiction
from strategies.sieve.kinds import COLUMN, KINDS, LASTING
from strategies.sieve.records import excess, recorded, rounds_served
from strategies.sieve.sketches import fold, plain_cosines, sketch
from strategies.sieve.statistics import bounded_buffers
from strategies.sieve.trust import probation, taper
from tests.defenses.rounds import round_of

ONE = torch.ones(1, dtype=torch.float64)


def everyone(count, sampled=False):
    return Cohort(torch.zeros(count), torch.ones(count, dtype=torch.bool), sampled)


def test_contradiction_reads_the_last_matrix_that_is_trained():
    shapes = {"first": (1, 2), "head": (1, 2), "frozen": (1, 2)}
    updates = [[9, 9, -3, 0, 0, 0], [9, 9, 0, 2, 0, 0], [9, 9, 3, 4, 0, 0]]
    round = round_of(updates, model=torch.tensor([1.0, 1, 5, 0, 1, 1]), shapes=shapes)
    assert contradiction(round).tolist() == pytest.approx([1, 0, -0.6])


def test_a_clients_mix_of_classes_is_no_contradiction():
    # The typical input is the first. Along the second, the model has a length of 3 in 5.
    model, mixes = torch.tensor([[4.0, 3], [0, 0], [0, 0]]), 10 * (3 * torch.eye(3) - 1)
    lessons = torch.tensor([[1.0, 0, 0], [0, 0, 0], [-1, 0, 0]])
    updates = torch.stack([mixes[[0, 1, 0]], lessons], dim=2).flatten(1)
    round = round_of(updates, model=model.flatten(), shapes={"head": (3, 2)})
    assert contradiction(round).tolist() == pytest.approx([-0.6, 0, 0.6], abs=1e-3)


def test_opposition_leaves_out_the_client_itself_and_those_in_doubt():
    cosines = torch.full((7, 7), 0.5)
    cosines[5:] = cosines[:, 5:] = -0.25
    cohort = Cohort(torch.zeros(7), torch.arange(7) < 5, False)
    found = kinship.kinship(cosines, cohort, None).opposition
    assert found.tolist() == pytest.approx([-1] * 5 + [0.25 * 5**0.5] * 2)


def test_one_client_cannot_frame_another_by_mirroring_it():
    cosines = torch.full((10, 10), 0.1)
    cosines[9] = cosines[:, 9] = -0.1
    cosines[0, 9] = cosines[9, 0] = -1
    found = kinship.kinship(cosines, everyone(10), None).opposition
    assert found.tolist() == pytest.approx([-0.1 * 8**0.5] * 9 + [0.3])


def test_the_opposed_do_not_cancel_the_agreement_of_the_rest():
    sides = torch.tensor([1.0] * 5 + [-1] * 3)
    found = kinship.kinship(0.5 * sides.outer(sides), everyone(8), None).opposition
    assert found.tolist() == pytest.approx([-1] * 5 + [0.5 * 5**0.5] * 3)


@pytest.mark.parametrize(
    ("centre", "expected"),
    [(-3, [0, 0, 0, 0.5]), (-2, [0, 0, 0, 0.3]), (-1, [0] * 4), (1, [0] * 4)],
    ids=["clear", "half clear", "faint", "no agreement"],
)
def test_only_what_lies_past_zero_reverses_an_agreement(centre, expected):
    values = torch.tensor([[-9.0], [-1], [0], [3]]).double()
    found = reversal(values, ONE, {"centre": centre * ONE, "spread": ONE})
    assert found.flatten().tolist() == pytest.approx(expected)


def test_a_large_site_is_allowed_what_size_explains_among_the_others():
    state, sizes = {}, torch.tensor([1.0, 1e4, 1e8], dtype=torch.float64)
    lengths.learn_trend(sizes**0.1, sizes, state)
    allowance = lengths.size_allowance(round_of([0, 0, 0], sizes.tolist()), state)
    assert allowance.exp().tolist() == pytest.approx([10**-0.4, 1, 10**0.4], rel=0.01)


def test_twins_are_close_and_their_neighbour_is_pardoned():
    cosines = torch.eye(6)
    cosines[0, 1] = cosines[1, 0] = 1
    cosines[2, :2] = cosines[:2, 2] = 0.5
    closeness = kinship.kinship(cosines, everyone(6), None).closeness
    assert closeness.tolist() == pytest.approx([1, 1, 0.25, 0, 0, 0], abs=1e-5)


def test_an_honest_majority_that_agrees_is_not_close():
    cosines = torch.full((5, 5), 0.99)
    cosines[4] = cosines[:, 4] = 0
    assert kinship.kinship(cosines, everyone(5), None).closeness.max() < 1e-4


def test_the_echo_takes_a_crowd_of_other_clients_and_fades():
    state, axes = {}, torch.eye(4)
    kinship.remember((1, 2, 3, 4), axes[[0, 0, 1, 2]], state)
    assert kinship.echo((1, 3, 9), axes[[0, 1, 0]], state).tolist() == [0, 0, 1]
    for _ in range(9):
        kinship.remember((9,), axes[[3]], state)
    assert list(state) == ["print.9"]


def test_the_crowd_grows_with_the_federation():
    state, prints = {}, torch.eye(40)[[0] * 6 + [1] * 5 + list(range(11, 40))]
    kinship.remember(tuple(range(40)), prints, state)
    assert kinship.echo(tuple(range(40)), prints, state).tolist() == [1] * 6 + [0] * 34


def test_probation_ends_after_eight_of_a_clients_own_rounds():
    state, suspicion = {}, torch.tensor([0.4, 0.6, 0.9], dtype=torch.float64)

    def logs(*nodes):
        served = rounds_served(round_of([1, 1, 1], node_ids=nodes), state)
        return probation(suspicion, served).log().tolist()

    found = [logs(1, 2, 3) for _ in range(10)]
    assert found[0] == pytest.approx([0, -2, -5]) and found[4] == pytest.approx([0, -1, -2.5])
    assert found[8] == found[9] == [0, 0, 0]
    assert logs(1, 2, 4) == pytest.approx([0, 0, -5])


def test_the_taper_reaches_nothing_at_the_limit():
    factors = taper(torch.tensor([0, 0.4, 0.7, 0.94, 1, 5], dtype=torch.float64))
    assert factors.tolist() == pytest.approx([1, 1, 0.5, 0.1, 0, 0])


@pytest.mark.parametrize(
    ("champions", "holders", "sampled", "factors"),
    [
        ([1, 0, 0], [1, 0, 0], False, [6, 1, 1]),
        ([1, 1, 0], [1, 1, 0], False, [3, 3, 1]),
        ([1, 1, 0], [1, 0, 0], False, [3, 2, 1]),
        ([1, 0, 0], [1, 0, 0], True, [1, 1, 1]),
    ],
    ids=["a holder", "two share it", "a mere champion gets little", "none in a sample"],
)
def test_posing_as_a_champion_buys_no_blow(champions, holders, sampled, factors):
    state = {"peak": torch.tensor(2.0), "centre": torch.zeros(8)}
    cohort = Cohort(torch.zeros(3), torch.ones(3).bool(), sampled)
    found = lengths.champion_allowance(*torch.tensor([champions, holders]).bool(), cohort, state)
    assert found.exp().tolist() == pytest.approx(factors, rel=0.01)


def test_copies_are_found_among_very_many_updates():
    updates = torch.randn(1100, 33_000, generator=torch.Generator().manual_seed(0))
    updates[1] = 2 * updates[0]
    found = plain_cosines(round_of(updates))
    assert found[0, 1] == pytest.approx(1) and found[0, 2:].abs().max() < 0.1


def test_concentration_is_the_divergence_from_the_median_use_of_the_inputs():
    round = round_of([[1, 1, 1, 1], [2, 2, -2, 2], [3, 0, 0, 0]])
    found = sketch(round, torch.ones(3, dtype=torch.bool), {}).concentration.exp() - 0.01
    assert found.tolist() == pytest.approx([0, 0, 1.386294], abs=1e-5)


@given(st.integers(1, 300), st.integers(0, 100))
def test_folding_loses_no_coordinate(length, seed):
    assert fold(torch.eye(length), 1, 32, seed).norm(dim=1).tolist() == [1] * length


def test_attackers_set_neither_the_centre_nor_the_spread():
    values = torch.tensor([[0.0], [0.1], [-0.1], [0], [0], [0], [50], [50], [50], [50]]).double()
    found = deviations(values, ONE, ONE, everyone(10), {"spread": torch.zeros(1).double()})
    assert found.flatten().tolist() == pytest.approx(values.flatten().tolist())


@pytest.mark.parametrize(("lowest", "expected"), [(0, 48.5), (50, 0)])
def test_a_sample_may_raise_the_standard_only_all_together(lowest, expected):
    state = {"medians": torch.zeros(1, 1).double(), "spread": torch.zeros(1).double()}
    values = torch.tensor([[50.0]] * 9 + [[lowest]]).double()
    assert deviations(values, ONE, ONE, everyone(10, True), state)[0] == expected


def test_a_record_counts_a_blow_at_twice_the_limit_and_clears_in_four_rounds():
    state, blow = {}, torch.zeros(1, len(KINDS), dtype=torch.float64)
    blow[0, COLUMN["length"]] = 1e6
    doubts = [float(excess(recorded((7,), blow * (n < 50), state), LASTING)) for n in range(54)]
    assert doubts[0] == pytest.approx(0.4)
    assert doubts[-4:] == pytest.approx([1.6, 1.28, 1.024, 0.8192], rel=1e-3)


def test_a_forged_statistic_counts_as_twice_the_median_distance():
    buffers = [{"var": torch.tensor([value])} for value in (1.0, 2, 3, 4, 1000)]
    round = round_of([0] * 5, buffers=buffers[0], client_buffers=tuple(buffers))
    decision = Decision(round.same_verdict(True, ""), round.sizes)
    assert bounded_buffers(round, decision, 2)["var"].tolist() == pytest.approx([15 / 5])


@pytest.mark.parametrize(("bias", "expected"), [(-3.0, [False, True, False]), (0.0, [False] * 3)])
def test_a_champion_raises_a_class_that_the_model_starves(bias, expected):
    shapes = {"weight": (2, 1), "bias": (2,)}
    updates = [[2, -2, 1, -1], [-2, 2, -1, 1], [0, 0, 0, 0]]
    round = round_of(updates, model=torch.tensor([0.1, 0, 0, bias]), shapes=shapes)
    assert champions(round, {"scarce": torch.tensor(False)}).everyone.tolist() == expected


@pytest.mark.parametrize(("own", "expected"), [(3.0, -1), (0.0, 0), (-1.5, 0.5), (-6.0, 2)])
def test_a_champion_is_judged_beside_the_input_that_it_raises_its_class_on(own, expected):
    """All of its push along the first input is its class's. On the second, the others send 3."""
    updates = torch.tensor([[[-1.0, 0], [1, 3]]] * 4 + [[[50, 0], [-50, own]]])
    found = undone(updates, rows=torch.tensor([4]), labels=torch.tensor([0]))
    assert found.tolist() == pytest.approx([expected], abs=1e-4)


def test_a_pair_stays_partners_until_another_stands_up_for_its_class():
    state, shapes = {"scarce": torch.tensor(False)}, {"weight": (2, 1), "bias": (2,)}

    def partners(raisers, bias):
        updates = [[-1, 1, -1, 1] if node in raisers else [1, -1, 1, -1] for node in range(5)]
        round = round_of(updates, model=torch.tensor([0.0, 0, 0, bias]), shapes=shapes)
        return champions(round, state).partners.nonzero().flatten().tolist()

    assert partners({0, 1}, bias=0) == [] and partners({0, 1, 2}, bias=-3) == []
    assert partners({0, 1}, bias=-3) == [0, 1] and partners({0, 1, 2}, bias=0) == [0, 1]
    assert partners({1}, bias=0) == [1]
    assert partners({2, 3}, bias=-3) == [2, 3] and partners({0, 1}, bias=0) == []


@pytest.mark.parametrize(
    ("down", "raisers", "expected"),
    [(3.5, 2, True), (2.5, 2, False), (2.5, 1, True), (1.5, 1, False)],
)
def test_a_class_is_scarce_sooner_if_only_one_site_raises_it(down, raisers, expected):
    biases = torch.tensor([[-down, 1, 1]] * 7)
    biases[:raisers, 0] = 5
    round = round_of(biases.repeat(1, 2), shapes={"weight": (3, 1), "bias": (3,)})
    champions(round, state := {})
    assert state["scarce"].tolist() == [expected, False, False]


def test_an_excuse_is_told_from_a_fifth_of_the_limit_on():
    likeness = torch.eye(8).double()[COLUMN["likeness"]]
    assert reasons.excuse(1.1 * likeness) == ""
    assert reasons.excuse(1.3 * likeness) == (
        "; as it may hold a rare class, it is excused in this round that its update resembles "
        "another client's of the same round (1.3 deviations)"
    )


def test_a_reason_names_no_further_sign_that_is_within_chance():
    seen = torch.zeros(2, len(KINDS))
    seen[1, [COLUMN["length"], COLUMN["copying"], COLUMN["echo"]]] = torch.tensor([3, 1.5, 2])
    assert reasons.accepted(0.6, "tapered", seen / 6, seen).endswith(
        "round after round, its update is longer than the others (3.0 deviations), "
        "and repeats what several other clients send (2.0 deviations)"
    )
