"""What a report calls each method, and choosing runs by those names."""

import re

import pytest

from simulation.report.factors import shortened
from simulation.report.public import report
from simulation.report.reading.folders import find_runs
from simulation.report.selection import selected
from tests.reports.folders import cell, rows, shown, store_lines, sweep

OWN = "/home/me/study/ruf.py:Reputation"
DATA = {"dataset": "/home/me/clinic/rows.csv"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = sweep(
        tmp_path_factory.mktemp("names"),
        cell("flame", "trim", 0.9, defense_options="rule=median", **DATA),
        cell(OWN, "trim", 0.8, defense_options="floor=0", **DATA),
        cell(OWN, "trim", 0.7, defense_options="floor=0.3", **DATA),
        cell("flame", "none", 0.6, defense_options="rule=median", **DATA),
    )
    for run in (folder / "runs").iterdir():
        store_lines(
            run / "rounds.jsonl", [{"round": 1, "accuracy": 0.5, "attack_success_rate": None}]
        )
    report(folder)
    return folder


def test_every_export_has_the_fixed_options_and_no_long_path(folder):
    assert shown(folder, "results-accuracy")["flame (rule=median)"]["trim"] == "90.0"
    assert "flame (rule=median)" in {row["Defense"] for row in rows(folder, "results-accuracy")}
    latex = (folder / "report/results-accuracy.tex").read_text()
    assert "flame (rule=median)" in latex and "dataset=rows.csv" in latex
    assert rows(folder, "cells")[0]["defense-options.rule"] == "median"


def test_a_defense_keeps_its_colour_in_the_figure_of_its_swept_option(folder):
    def colours(name):
        svg = (folder / "report" / f"{name}.svg").read_text()
        return set(re.findall("#(0072b2|d55e00|009e73|e69f00)", svg))

    assert colours("results-curves") == {"0072b2", "d55e00", "009e73"}
    assert colours("swept-floor") == {"d55e00"}


@pytest.mark.parametrize(
    ("key", "value", "kept"),
    [
        ("defense", "ruf.py:Reputation", "12"),
        ("defense", "Reputation", "12"),
        ("defense", "ruf.py:Reputation (floor=0.3)", "2"),
        ("defense", OWN, "12"),
        ("attack", "no attack", "3"),
        ("floor", "0.0", "1"),
        ("defense-options.Reputation.floor", 0.3, "2"),
        ("defense-options.flame.rule", "median", "03"),
        ("defense_options.rule", "median", "03"),
        ("dataset", "../clinic/rows.csv", "0123"),
    ],
)
def test_where_takes_the_names_of_the_report_and_of_the_sweep_file(folder, key, value, kept):
    runs = selected(find_runs([folder]), {key: value})
    assert "".join(run.id[-1] for run in runs) == kept


def test_a_path_keeps_what_tells_it_from_other_values():
    names = ("/a/x/rows.csv", "/a/y/rows.csv", "/a/mnist", "mnist", "/a/scans")
    brief = shortened([(("dataset", name),) for name in names]).values()
    assert [each[0][1] for each in brief] == [
        "x/rows.csv",
        "y/rows.csv",
        "a/mnist",
        "mnist",
        "scans",
    ]
