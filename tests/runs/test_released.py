"""Folders that release 0.1.0 wrote."""

import shutil
from pathlib import Path

import pytest

from tests.runs.helpers import lines, simulate

RELEASED = Path(__file__).parent.parent / "released"
SETTINGS = {
    "attack": "scaling",
    "clients": 5,
    "rounds": 6,
    "malicious": 0.2,
    "defense": "safefl-cl",
    "defense-options": "trajectory-length=3,synthetic-size=10,syngen.iterations=3",
    "resume": True,
}


def test_an_interrupted_run_resumes_to_the_result_that_it_would_have_had(tmp_path):
    folder = shutil.copytree(RELEASED / "interrupted", tmp_path / "run")
    simulate(folder, **SETTINGS)
    now, then = (lines(each, "rounds.jsonl") for each in (folder, RELEASED / "finished"))
    assert [each["rejected"] for each in now] == [each["rejected"] for each in then]
    assert now[-1]["accuracy"] == pytest.approx(then[-1]["accuracy"], abs=0.01)
