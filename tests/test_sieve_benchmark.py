"""The command behind docs/sieve.md."""

import pytest

from benchmarks import markdown
from benchmarks.sieve import contests, harm, tables
from benchmarks.sieve.harm import Bench, Harm, trial
from benchmarks.sieve.plan import CONTESTS, PROFILES, THREATS, Profile
from benchmarks.sieve.targets import targets

SIEVE = {  # accuracy, success, honest rejected
    "none": (0.894, None, 0.01),
    "lie": (0.87, None, 0.03),
    "pgd-backdoor": (0.9, 0.12, 0),
    "evasive": (0.5, None, 0.5),
}


def summary(config):
    """The oracle and FedAvg reach 90%. The rivals lose 30 points, but DnC loses 16."""
    accuracy, success, rejected = 0.9, None, 0
    if config["defense"] == "sieve":
        accuracy, success, rejected = SIEVE.get(config["attack"], (0.9, None, 0))
    elif config["defense"] == "oracle":
        success = 0.02
    elif config["defense"] != "fedavg":
        accuracy = 0.74 if config["defense"] == "dnc" else 0.6
    return {
        "accuracy_last_5": accuracy,
        "attack_success_rate_last_5": success,
        "false_positive_rate": rejected,
        "false_negative_rate": 0.25,
        "detection_accuracy": 0.95 if config["attack"] == "trim" else 1,
        "server_seconds": 1,
        "seconds": 21,
    }


@pytest.fixture
def benches(monkeypatch, tmp_path):
    monkeypatch.setattr(harm, "run_all", lambda configs, *_: map(summary, configs))
    monkeypatch.setattr(Harm, "cut", 0.0)
    return {"made-up": Bench(Profile({}, (1, 2), ("pgd-backdoor",)), tmp_path, tmp_path)}


def test_the_targets_leave_out_the_searches_and_mark_each_miss(benches):
    assert [row[-1] for row in targets(benches)][1:] == [
        "1, 2",
        "1.0",
        "0.0",
        "**0.6**",
        "26 of 27; **3.0**",
        "0 of 1; **10.0**",
        "26 of 27; **3.0**",
        "**0.9900**",
        "**10.0** (`dnc`: 16.0)",
        "5.0",
    ]


def test_an_attacks_row_has_both_harms_and_both_errors(benches):
    lines = markdown.table(tables.attacks(benches)).splitlines()
    assert lines[:3] == [
        "| Attack | `made-up` harm | errors |",
        "|---|---|---|",
        "| none | **0.6** | 1.0 |",
    ]
    assert "| pgd-backdoor | 0.0, **10.0** | 0.0, 25 |" in lines


@pytest.mark.parametrize(
    ("first", "best", "complete"),
    [
        ({"median": 1, "dnc": 2}, "dnc", ["median", "dnc"]),
        ({"dnc": 2, "median": 24}, "dnc", ["dnc"]),
        ({"dnc": 60}, "dnc", []),
    ],
    ids=["the leader is overtaken", "the leader holds", "all are beaten"],
)
def test_only_a_rival_that_may_be_the_best_meets_all_eight(monkeypatch, first, best, complete):
    def lost(config):
        if config["attack"] == "pgd-backdoor":
            return first.get(config["defense"], 80)
        return {"oracle": 0, "dnc": 20}.get(config["defense"], 30)

    def run_all(configs, *_):
        for each in configs:
            yield {"accuracy_last_5": 1 - lost(each) / 100, "attack_success_rate_last_5": None}

    monkeypatch.setattr(harm, "run_all", run_all)
    harms = contests.rivals_harms(Bench(Profile({}, (1,), ("pgd-backdoor",)), None, None))
    assert contests.best_of(harms) == best
    assert [rival for rival in harms if contests.is_complete(harms[rival])] == complete


def test_a_rival_has_no_cell_for_an_attack_that_it_did_not_meet(benches):
    rows = {row[1]: row[2:] for row in tables.rivals(benches)}
    assert rows["lie"] == ("3.0", "", "", "", "", "", "16.0", "", "")
    assert rows["pgd-backdoor"] == ("10.0", *["30.0"] * 5, "16.0", "30.0", "30.0")
    assert "evasive" not in rows


def test_the_oracle_meets_the_same_attackers_and_the_same_trigger():
    lone = trial(THREATS["scaling x2, one client in 16"]).yardstick
    assert lone == {"malicious": 0.06, "attack": "scaling", "defense": "oracle"}
    assert trial(THREATS["trim+dba"]).yardstick["attack"] == "dba"
    assert trial(THREATS["pgd-backdoor"]).yardstick["attack"] == "neurotoxin"


def test_in_full_a_profile_has_three_seeds_and_every_contest():
    full = PROFILES["silo"].in_full()
    assert (full.seeds, full.contests) == ((7, 8, 9), CONTESTS)


def test_real_runs_give_every_figure(tmp_path):
    bench = Bench(Profile({"rounds": 3}, (0,), CONTESTS), tmp_path, tmp_path)
    (found,) = bench.measure([trial({"attack": "noise"})])
    assert (found.attackers_missed, found.honest_rejected, found.success_gained) == (0, 0, None)
    assert abs(found.worst) < 1 and abs(found.class_lost(3)) < 10
    assert found.cut == 0 and 0 < found.server_share < 100
