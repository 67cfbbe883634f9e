"""Figures worked out by hand. Student's t at 97.5% is 12.706 for two seeds and 4.303 for three."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from run_config import RunConfig, SettingsError
from simulation.report.estimates import mean_and_margin
from simulation.report.grid import Grid
from simulation.report.public import report
from simulation.report.reading.runs import Run
from tests.reports.folders import cell, files, lone_run, rows, shown, sweep


def backdoored(accuracy, success):
    return {"accuracy_last_5": accuracy, "attack_success_rate_last_5": success}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = sweep(
        tmp_path_factory.mktemp("grid"),
        cell("median", "none", 0.79, 0.88, 0.97),
        cell("median", "trim", 0.5, 0.7, "out of memory"),
        cell("median", "dba", *[backdoored(0.8, each) for each in (0.1, 0.2, 0.3)]),
        cell("krum", "none", 0.75, None, None),
        cell("krum", "trim", "no", "no", "no"),
        cell("krum", "dba", None, None, None),
        cell("fedavg", "none", 0.8, 0.9, 1.0),
        cell("fedavg", "trim", 0.1, 0.1, 0.1),
        cell("oracle", "trim", 0.9),
    )
    report(folder)
    return folder


def test_a_cell_is_the_mean_and_t_interval_of_the_last_five_rounds(grid):
    table = shown(grid, "results-accuracy")
    assert table["fedavg"]["no attack"] == "90.0 ± 24.8"  # 4.303 * 0.1 / sqrt(3)
    assert table["fedavg"]["trim"] == "10.0 ± 0.0"
    assert table["oracle"]["trim"] == "90.0 (1 seed)"
    assert list(table) == ["no attack (fedavg)", "oracle", "fedavg", "median", "krum"]
    assert shown(grid, "results-attack-success-rate")["median"] == {"dba": "20.0 ± 24.8"}
    assert "95% Student t" in (grid / "report.html").read_text()


def test_failed_and_missing_runs_show_in_their_cells(grid):
    table = shown(grid, "results-accuracy")
    assert table["median"]["trim"] == "60.0 ± 127.1 (2 of 3 seeds, 1 failed)"  # 12.706 * 0.1
    assert table["krum"] == {
        "no attack": "75.0 (1 of 3 seeds, 2 missing)",
        "trim": "failed",
        "dba": "missing",
    }
    assert table["oracle"]["dba"] == "not run"
    assert rows(grid, "trouble-runs-with-no-result")[0]["Error"] == "out of memory"


def test_the_worst_case_names_its_attack_and_the_cost_is_paired_by_seed(grid):
    table = shown(grid, "results-overview")
    assert table["median"] == {
        "Worst accuracy (%)": "60.0 ± 127.1 (trim; 1 of 2 attacks incomplete)",
        "Worst attack success (%)": "20.0 ± 24.8 (dba)",
        "No attack: accuracy (%)": "88.0 ± 22.4",
        "No attack: cost (points)": "2.0 ± 2.5",  # of 1, 2 and 3 points
    }
    assert table["krum"]["Worst accuracy (%)"] == "3 failed, 3 missing"
    assert table["krum"]["No attack: cost (points)"] == "5.0 (1 seed paired)"


def test_the_csv_is_unrounded(grid):
    median = next(row for row in rows(grid, "results-accuracy") if row["Defense"] == "median")
    assert float(median["trim"]) == pytest.approx(0.6)
    assert float(median["trim ci95"]) == pytest.approx(1.2706205)
    assert (median["trim seeds"], median["trim note"]) == ("2", "2 of 3 seeds, 1 failed")
    assert len(rows(grid, "runs")) == 25 and len(rows(grid, "cells")) == 9


@given(st.lists(st.integers(0, 1000), min_size=2, max_size=30, unique=True))
def test_the_interval_agrees_with_scipy(counts):
    values = np.array(counts) / 1000
    mean, margin = mean_and_margin(list(values))
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(tuple(expected), abs=1e-9)


def test_runs_that_differ_in_a_setting_or_an_option_stay_apart(tmp_path):
    sweep(
        tmp_path,
        cell("krum", "lie", 0.1),
        cell("krum", "lie", 0.2, lr=0.5, seed=1),
        cell("krum", "lie", 0.3, defense_options="num-malicious=1", seed=2),
        cell("krum", "lie", 0.4, attack_strength=2, seed=3),
        cell("krum", "lie", 0.5, attack_options="z=1", seed=4),
    )
    report(tmp_path)
    assert [row["accuracy_last_5 seeds"] for row in rows(tmp_path, "cells")] == ["1"] * 5
    assert shown(tmp_path, "setup-1-accuracy") == {
        "krum": {"lie": "10.0", "lie (attack-strength=2)": "40.0", "lie (z=1)": "50.0"},
        "krum (num-malicious=1)": {
            "lie": "30.0",
            "lie (attack-strength=2)": "not run",
            "lie (z=1)": "not run",
        },
    }
    assert shown(tmp_path, "swept-lr-accuracy")["lie"] == {
        "Defense": "krum",
        "lr=0.1": "10.0",
        "lr=0.5": "20.0",
    }
    assert {"swept-lr.pdf", "swept-num-malicious.svg", "swept-z.svg"} <= files(tmp_path)


@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "defense": st.sampled_from(["fedavg", "krum"]),
                "attack": st.sampled_from(["none", "lie"]),
                "defense-options": st.sampled_from(["", "a=1", "a.b=1"]),
                "malicious": st.sampled_from([0.1, 0.2]),
                "lr": st.sampled_from([0.1, 0.2]),
                "seed": st.integers(0, 2),
            }
        ),
        max_size=25,
    )
)
def test_every_experiment_has_a_cell_in_some_table_and_shares_it_with_no_other(settings):
    def experiments(runs):
        return {repr(run.settings | {"seed": None}) for run in runs}

    runs = [Run("", Path(), "missing", RunConfig.of(each).described()) for each in settings]
    cells = [cell for setup in Grid(runs).setups for cell in setup.cells.values()]
    assert all(len(experiments(cell)) == 1 for cell in cells)
    assert experiments(run for cell in cells for run in cell) == experiments(runs)


def test_one_experiment_is_one_cell_however_it_was_spelled_named_or_repeated(tmp_path):
    lone_run(tmp_path / "a", 0.4, defense_options="rule=norm-clip,clip=3", name="a")
    options = {"rule": {"name": "norm-clip"}, "clip": 3}
    for folder in ("b", "deep/c"):
        lone_run(tmp_path / folder, 0.6, defense_options=options, seed=1)
    assert "Not counted: 1 run" in report(tmp_path).read_text()
    assert shown(tmp_path, "results-model-quality") == {
        "sieve (clip=3, rule=norm-clip)": {"Accuracy (%)": "50.0 ± 127.1"}
    }


def test_runs_without_an_attack_serve_every_share_of_attackers(tmp_path):
    sweep(
        tmp_path,
        cell("fedavg", "none", 0.9, malicious=0),
        cell("fedavg", "trim", 0.5, malicious=0.2),
        cell("fedavg", "trim", 0.3, malicious=0.2, lr=0.5),
    )
    assert "Runs with no attack had malicious=0." in report(tmp_path).read_text()
    assert shown(tmp_path, "setup-1-accuracy")["fedavg"] == {"no attack": "90.0", "trim": "50.0"}
    assert "setup-2-accuracy.md" not in files(tmp_path)  # another rate has no such runs
    assert not any(name.startswith("setup-3") for name in files(tmp_path))


def test_a_setting_is_compared_although_another_follows_it(tmp_path):
    def lasting(rounds, outlasted):
        return {
            "accuracy_last_5": 1,
            "backdoor_lifespan": rounds,
            "backdoor_outlasted_run": outlasted,
        }

    sweep(
        tmp_path,
        cell("krum", "dba", lasting(4, False), partition="iid"),
        cell("krum", "dba", lasting(2, False), partition="label-groups"),
        cell("krum", "dba", lasting(9, True), partition="dirichlet", alpha=0.5),
    )
    page = report(tmp_path, metrics=["backdoor_lifespan"]).read_text()
    assert "Changing with it: alpha." in page and "Setup 1: partition=dirichlet<" in page
    row = shown(tmp_path, "swept-partition-backdoor-lifespan")["dba"]
    assert list(row.values()) == ["krum", "9.0 (at least)", "4.0", "2.0"]


def test_a_sweep_without_attacks_still_gives_the_cost(tmp_path):
    report(sweep(tmp_path, cell("fedavg", "none", 0.9), cell("krum", "none", 0.8)))
    assert list(shown(tmp_path, "results-overview")["krum"].values()) == ["80.0", "10.0"]


def test_detection_fairness_time_and_storage_have_tables(tmp_path):
    figures = {
        "accuracy_last_5": 0.9,
        "false_negative_rate": 0.25,
        "f1": 0.5,
        "equalized_odds": 0.125,
        "class_accuracy": [0.9, None, 0.7],
        "server_seconds": 0.25,
        "server_storage_bytes": 2_500_000,
    }
    report(lone_run(tmp_path, figures, defense="krum"))
    assert shown(tmp_path, "results-detection")["krum"] == {
        "Attackers missed (%)": "25.0",
        "Attackers rejected (%)": "75.0",
        "F1 (%)": "50.0",
    }
    assert list(shown(tmp_path, "results-fairness")["krum"].values()) == ["12.5", "70.0"]
    costs = shown(tmp_path, "results-time-and-storage")["krum"]
    assert list(costs.values()) == ["1.00", "0.25", "2.50"]


def test_a_large_report_says_what_it_leaves_out_and_where_gets_it(tmp_path):
    sweep(tmp_path, *(cell("krum", "trim", n / 100, rounds=n) for n in range(1, 31)))
    page = report(tmp_path).read_text()
    assert "24 of 30 setups" in page and "--where" in page and "rounds=30." not in page
    assert len(rows(tmp_path, "cells")) == 30
    assert "Setup 30" in report(tmp_path, everything=True).read_text()

    report(tmp_path, where={"rounds": "30"})
    assert shown(tmp_path, "results-model-quality")["krum"] == {"Accuracy (%)": "30.0"}
    assert not any(name.startswith("setup") for name in files(tmp_path))
    with pytest.raises(SettingsError, match="Did you mean 'rounds'"):
        report(tmp_path, where={"round": 3})
    with pytest.raises(SettingsError, match="No run is left with rounds=31"):
        report(tmp_path, where={"rounds": 31})
