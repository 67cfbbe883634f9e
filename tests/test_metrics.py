import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from server_app.course import backdoor_lifespan, server_costs
from server_app.detection import detection_rates, rejection_rates
from tests.runs.helpers import lines, simulate
from workloads.metrics import class_accuracy, fairness


def verdict(malicious, accepted, node_id=0, decision=""):
    return {"malicious": malicious, "accepted": accepted, "node_id": node_id, "decision": decision}


ABSENT = verdict(False, False, 2, "absent")


def test_detection_rates_by_hand():
    rows = [verdict(i < 4, i not in (0, 1, 2, 4, 5)) for i in range(10)]
    assert detection_rates([*rows, ABSENT]) == {
        "detection_accuracy": 7 / 10,
        "false_positive_rate": 2 / 6,
        "false_negative_rate": 1 / 4,
        "true_positive_rate": 3 / 4,
        "true_negative_rate": 4 / 6,
        "precision": 3 / 5,
        "recall": 3 / 4,
        "f1": 6 / 9,
    }


@given(st.lists(st.tuples(st.booleans(), st.booleans())))
def test_precision_recall_and_f1_are_scikit_learns(pairs):
    truth, flagged = zip((True, True), *pairs, strict=True)
    rates = detection_rates(map(verdict, truth, np.logical_not(flagged).tolist(), strict=True))
    expected = precision_recall_fscore_support(truth, flagged, average="binary")[:3]
    assert [rates[key] for key in ("precision", "recall", "f1")] == pytest.approx(expected)


def test_rates_that_do_not_apply_are_null():
    clean, blind = (detection_rates([verdict(each, each)]) for each in (False, True))
    assert (clean["precision"], clean["recall"], clean["f1"]) == (None, None, None)
    assert (blind["precision"], blind["recall"], blind["f1"]) == (None, 0, 0)


def test_rejection_rates_by_hand():
    rows = [verdict(False, accepted) for accepted in (True, True, True, False)]
    assert rejection_rates([*rows, verdict(True, False, 1), ABSENT], 3) == [0.25, 1, None]


def test_class_accuracy_by_hand():
    labels, predicted = np.array([[0, 0, 0, 0, 2, 2], [0, 0, 0, 1, 2, -1]])
    assert class_accuracy(labels, predicted, 4) == [0.75, None, 0.5, None]


@pytest.mark.parametrize(
    ("labels", "predicted", "groups", "odds", "parity"),
    [
        # True positives 2/2 and 1/3, false positives 1/2 and 0/1; selected 3/4 and 1/4.
        ("1100 1110 1", "1110 1000 0", [0] * 4 + [1] * 4 + [-1], 2 / 3, 1 / 2),
        # The odd group is right in 2/4, the even in 4/4. Class 2 is chosen for 0/4 and 2/4.
        ("0022 1133", "0022 0103", None, 1 / 2, 1 / 2),
        # Right in 4/4 and 1/4, which is wider than any gap in false positives.
        ("0022 1133", "0022 1201", None, 3 / 4, 1 / 2),
        # Both are right in 1/2, but class 0 takes 2/2 of the even rest and 0/4 of the odd.
        ("0022 1133", "0000 1313", None, 1, 1),
        # A perfect model has equal odds, but chooses each of ten classes for 1/5 of one group.
        ("0123456789", "0123456789", None, 0, 1 / 5),
        ("01", "01", [0, 0], None, None),
        ("01", "01", [-1, -1], None, None),
    ],
)
def test_fairness_by_hand(labels, predicted, groups, odds, parity):
    labels, predicted = (np.array([*each.replace(" ", "")], int) for each in (labels, predicted))
    assert fairness(labels, predicted, 10, groups and np.array(groups)) == pytest.approx(
        {"equalized_odds": odds, "demographic_parity": parity}
    )


@pytest.mark.parametrize(
    ("success", "stop", "lifespan", "outlasted"),
    [
        ([0.2, 1, 0.9, 0.4, 0.6, 0.5], 2, 3, False),
        ([1, 1, 0.9, 0.8], 2, 2, True),
        ([1, 0.1, 0.1], 2, 0, False),
        ([1, 1], 2, None, None),
        ([1, 1], None, None, None),
        ([None] * 3, 1, None, None),
    ],
)
def test_backdoor_lifespan_by_hand(success, stop, lifespan, outlasted):
    rounds = [{"round": i, "attack_success_rate": rate} for i, rate in enumerate(success, 1)]
    assert list(backdoor_lifespan(rounds, stop).values()) == [lifespan, outlasted]


def test_time_is_summed_and_storage_is_the_peak():
    rounds = [{"server_seconds": t, "server_storage_bytes": b} for t, b in ((1, 8), (0.5, 0))]
    assert server_costs(rounds) == {"server_seconds": 1.5, "server_storage_bytes": 8}
    assert set(server_costs([{}, *rounds]).values()) == {None}


def test_a_run_is_tested_in_every_round_after_the_attack_stops(tmp_path):
    settings = {"attack": "scaling", "attack-stop": 3, "rounds": 12, "evaluate-every": 100}
    summary = simulate(tmp_path, defense="oracle", **settings)
    rounds = lines(tmp_path, "rounds.jsonl")
    assert [row["round"] for row in rounds if row["accuracy"] is None] == [1, 2]
    assert (summary["backdoor_lifespan"], summary["f1"]) == (0, 1)
    assert sorted(summary["client_rejection_rate"]) == [0] * 7 + [3 / 12] * 3
    assert min(summary["class_accuracy"]) < summary["accuracy"] < max(summary["class_accuracy"])
    assert summary["server_seconds"] == sum(row["server_seconds"] for row in rounds)
