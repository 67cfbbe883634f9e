"""The same two apps in process, on Ray, and under `flwr run`."""

import json
import os
import subprocess
import sys

import pytest

from deploy.loopback import BIN, ROOT
from tests.runs.helpers import outcome, simulate

SETTINGS = {
    "model": "cnn",
    "attack": "trim+dba",
    "participation": 0.8,
    "partition": "dirichlet",
    "defense": "safefl-cl",
    "defense_options": "trajectory-length=3,syngen.iterations=3",
    "rounds": 5,
    "seed": 3,
}

# Loaded by every Python process that the run starts, Ray's own included.
WATCHER = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[1] if event == "socket.connect" else arguments
        if isinstance(address, tuple) and address[0] not in (None, "127.0.0.1", "localhost", "::1"):
            with open(os.environ["CALLS"], "a") as calls:
                print(address[0], file=calls)
            raise OSError("blocked by the test")

sys.addaudithook(watch)
with open(os.environ["CALLS"] + ".watched", "a") as watched:
    print(*sys.orig_argv, file=watched)
"""


def nodes(count):
    return "--federation-config", f"num-supernodes={count} client-resources-num-cpus=1"


def test_ray_gives_the_local_result_and_calls_nobody(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    calls = tmp_path / "calls"
    calls.touch()
    plain = {
        key: value for key, value in os.environ.items() if not key.startswith(("FLWR_", "RAY_"))
    }
    environment = {**plain, "HOME": str(tmp_path), "PYTHONPATH": str(tmp_path), "CALLS": str(calls)}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in SETTINGS.items()]
    subprocess.run(
        [BIN / "fedsieve", "run", "--engine=ray", f"--out={tmp_path}/ray", *flags],
        env=environment,
        check=True,
    )

    simulate(tmp_path / "local", **SETTINGS)
    assert outcome(tmp_path / "ray") == outcome(tmp_path / "local")
    assert "dashboard.py" in (tmp_path / "calls.watched").read_text()  # the one that probes
    assert calls.read_text() == ""


@pytest.mark.slow  # test_own_workload.py shows it for the Message API
def test_flwr_run_gives_the_local_result(flower, tmp_path):
    output = flower.run(ROOT, *nodes(10), api="legacy", out=tmp_path / "flwr", **SETTINGS)
    assert "round 5/5" in output, output
    simulate(tmp_path / "local", api="legacy", **SETTINGS)
    assert outcome(tmp_path / "flwr") == outcome(tmp_path / "local")


def test_a_bare_flwr_run_uses_two_nodes_and_says_how_to_get_more(flower):
    assert "--federation-config num-supernodes=10" in flower.run(ROOT)
    (summary,) = flower.folder.glob("runs/*/summary.json")
    assert json.loads(summary.read_text())["accuracy"] > 0.9


@pytest.mark.slow
def test_clients_that_contradict_the_federation_are_refused(flower, tmp_path):
    output = flower.run(ROOT, clients=30, out=tmp_path / "run")
    assert "--federation-config num-supernodes=30" in output
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("example", ["message-api", "legacy-api"])
def test_the_examples_train(flower, example):
    output = flower.run(ROOT / "examples" / example, *nodes(4), num_server_rounds=2)
    assert "Round 2: rejected 0 of 4 replies" in output, output
    assert "accuracy" in output and "Traceback" not in output


def test_a_failed_run_exits_non_zero(tmp_path):
    code = "import client_app.client as c, fedsieve.cli as cli; c.Client.train = None; cli.main()"
    run = subprocess.run(
        [sys.executable, "-c", code, "run", "--out", tmp_path], capture_output=True, text=True
    )
    assert run.returncode == 1 and "Every client failed" in run.stderr
