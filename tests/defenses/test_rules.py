import numpy as np
import pytest
import torch
from flwr.server.strategy.aggregate import aggregate_krum, aggregate_median, aggregate_trimmed_avg
from hypothesis import given
from hypothesis import strategies as st

from fedsieve import Krum, Mean, Median, MultiKrum, NormClip, TrimmedMean
from strategies.parts.geometry import embed, squared_distances
from tests.defenses.rounds import accepted, combined, round_of


@pytest.mark.parametrize(
    ("rule", "updates", "sizes", "expected"),
    [
        (Mean(), [0, 4], [1, 3], [3]),
        (Mean(weighted=False), [0, 4], [1, 3], [2]),
        (Median(), [[1, 9], [2, 7], [100, 8]], [1, 1, 50], [2, 8]),
        (Median(), [1, 2, 4, 100], None, [3]),
        (TrimmedMean(fraction=0.2), [[0, 50], [1, 3], [2, 3], [6, 0], [99, -9]], None, [3, 2]),
        (TrimmedMean(fraction=0.29), [0] * 71 + [1000] * 29, None, [0]),
        (TrimmedMean(fraction=0), [1, 2, 6], None, [3]),
        (Krum(num_malicious=1), [0, 1, 2, 6, 7], None, [1]),
        (MultiKrum(num_malicious=1), [0, 1, 2, 6, 7], None, [2.25]),
        (MultiKrum(), [0, 1, 2, 6, 7], None, [2.25]),
        (MultiKrum(num_malicious=1, rule="median"), [0, 1, 2, 6, 7], None, [1.5]),
        (NormClip(), [[0, 1], [3, 4], [60, 80]], None, [2, 3]),
        (NormClip(), [2, 1000], None, [2]),
        (NormClip(), [0, 0, 9], None, [0]),
        (NormClip(bound=10), [[0, 0], [60, 80]], None, [3, 4]),
    ],
)
def test_values_worked_out_by_hand(rule, updates, sizes, expected):
    round = round_of(updates, sizes)
    assert combined(rule.decide(round), round).tolist() == pytest.approx(expected)


@given(st.integers(5, 12), st.integers(1, 40), st.integers(0, 10**6))
def test_rules_agree_with_flowers(clients, length, seed):
    updates = np.random.default_rng(seed).normal(size=(clients, length)).astype(np.float32)
    round, results = round_of(updates), [([row], 1) for row in updates]
    for rule, (expected,) in [
        (Median(), aggregate_median(results)),
        (TrimmedMean(fraction=0.25), aggregate_trimmed_avg(results, 0.25)),
        (Krum(num_malicious=1), aggregate_krum(results, 1, 0)),
        (MultiKrum(num_malicious=1), aggregate_krum(results, 1, clients - 1)),
    ]:
        np.testing.assert_allclose(combined(rule.decide(round), round), expected, atol=1e-5)


def test_the_median_spans_blocks():
    updates = torch.randn(3, 200_000, generator=torch.Generator().manual_seed(0))
    assert torch.equal(Median().decide(round_of(updates)).update, updates.median(dim=0).values)


def test_distances_between_close_large_updates_are_exact():
    updates = torch.ones(2, 500_000)
    updates[1, 0] += 2**-7
    assert squared_distances(updates)[0, 1] == pytest.approx(2**-14)


def test_the_embedding_keeps_the_ratios_of_distances():
    points = embed(torch.tensor([[0.0, 0, 0, 0], [3, 0, 0, 0], [3, 0, 0, 4]]))
    sides = np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1)
    assert sides / sides[0] == pytest.approx([1, 0.6, 0.8])


def test_krum_without_an_honest_majority_accepts_nobody():
    decision = Krum(num_malicious=1).decide(round_of([0, 9]))
    assert accepted(decision) == []
    assert "needs 5 clients" in decision.verdicts[0].reason


def test_krum_one_reply_short_of_its_bound_still_filters(caplog):
    assert accepted(MultiKrum(num_malicious=1).decide(round_of([0, 1, 2, 50]))) == [0, 1, 2]
    assert "needs 5 clients" in caplog.text


def test_a_rule_behind_a_filter_can_reject_too():
    defense = MultiKrum(num_malicious=1, rule=Krum(num_malicious=0))
    assert accepted(defense.decide(round_of([0, 1, 2, 6, 70]))) == [1]
