"""The examples of one's own model, table, defense and attack, under `flwr run`."""

import runpy
import shutil

import pytest

from deploy.loopback import ROOT
from tests.runs.helpers import lines, outcome, simulate

SETTINGS = {
    "attack": f"{ROOT}/examples/own-methods/my_attack.py:Confuse",
    "attack_options": "source=0,target=1,strength=20",
    "defense": f"{ROOT}/examples/own-methods/my_defense.py:NearMedian",
    "defense_options": "radius=3",
    "rounds": 3,
}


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
    verdicts = lines(example / "flwr", "verdicts.jsonl")
    assert {each["accepted"] for each in verdicts if each["malicious"]} == {False}
