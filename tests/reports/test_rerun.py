"""The commands in a report give its figures again."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from deploy import prepare
from fedsieve.cli import main
from simulation.report.public import load_results, report
from tests.reports.folders import files, shown
from tests.runs.helpers import simulate

NAME = "<b>&_%=1+1 $(touch hit) 'quoted'"


def command(folder, table):
    return (folder / "report" / f"{table}.md").read_text().splitlines()[-1].strip()


def test_one_run_is_repeated_by_one_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"trajectory-length": 3, "syngen": {"iterations": 2}, "rule": "norm-clip"}
    settings = {"profile": "gan", "dataset": "digits", "model": "mlp", "clients": 5, "rounds": 4}
    settings |= {"participation": 1, "defense": "safefl-cl", "attack": "scaling", "name": NAME}
    simulate(tmp_path / "first", defense_options=options, **settings)
    report("first")
    assert "run-1-synthetic-samples-and-triggers.pdf" in files(tmp_path / "first")
    main(shlex.split(command(tmp_path / "first", "results-detection"))[1:])
    (again,) = (tmp_path / "runs").iterdir()
    assert (again / "model.safetensors").read_bytes() == Path(
        "first/model.safetensors"
    ).read_bytes()


def test_a_table_is_repeated_by_a_script(tmp_path):
    folder = tmp_path / NAME
    for seed in (0, 1):
        simulate(folder / str(seed), defense="median", attack="lie", rounds=2, seed=seed, name=NAME)
    report(folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    rerun = command(folder, "results-model-quality")
    subprocess.run(rerun, shell=True, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    (again,) = tmp_path.glob("rerun-*")
    assert shown(again, "results-model-quality") == shown(folder, "results-model-quality")
    assert set(load_results(again)["name"]) == {NAME} and not (tmp_path / "hit").exists()


def test_the_compose_server_gets_all_that_a_report_needs(tmp_path, monkeypatch, released):
    monkeypatch.setattr(prepare, "CHECKOUT", Path(__file__).parents[2])
    prepare.copy_app(tmp_path / "app")
    arguments = [sys.executable, "-m", "fedsieve", "report", released / "finished"]
    subprocess.run(arguments, cwd=tmp_path / "app", check=True)
    assert "results-curves.svg" in files(released / "finished")
