"""The example of one's own model and table, under `flwr run`."""

import runpy
import shutil

import pytest

from deploy.loopback import ROOT
from tests.runs.helpers import outcome, simulate

SETTINGS = {"attack": "sign-flip", "defense": "multi-krum", "rounds": 3}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples/own-workload", tmp_path_factory.mktemp("a") / "own")
    runpy.run_path(str(folder / "make_data.py"))
    simulate(folder / "local", config=folder / "run.toml", **SETTINGS)
    return folder


def test_flwr_run_gives_the_local_result_from_the_same_file(example, flower):
    nodes = "--federation-config", "num-supernodes=10 client-resources-num-cpus=1"
    output = flower.run(ROOT, *nodes, config=example / "run.toml", out=example / "flwr", **SETTINGS)
    assert "round 3/3" in output, output
    assert outcome(example / "flwr") == outcome(example / "local")
