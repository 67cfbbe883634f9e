"""Real drivers, real Ray, and real deaths."""

import json
import os
import signal
import socket
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest
from joblib import cpu_count
from safetensors.torch import load_file

from fedsieve.cli import main
from run_config import RunError, SettingsError
from simulation.public import run, sweep
from simulation.ray_session import ray_session
from simulation.silence import silent_environment
from tests.runs.helpers import outcome
from tests.sweeps.helpers import alive, end, finished, listed, plan, sweeping, title, until

SWEEP = f"""
[base]
model = "{Path(__file__).with_name("gated.py")}:net"
rounds = 2
train-size = 400
defense-options = "trajectory-length=2,syngen.iterations=2"
[grid]
defense = ["fedavg", "median", "krum", "safefl-cl"]
attack = ["none", "trim", "scaling"]
seed = [0, 1, 2, 3]
"""


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """What each of the 48 runs leaves when it is run by itself."""
    folder = tmp_path_factory.mktemp("alone")
    return {
        job.id: outcome(run(**job.config.described() | {"out": folder / job.id}).folder)
        for job in plan(SWEEP).jobs
    }


@pytest.fixture
def file(tmp_path):
    (tmp_path / "sweep.toml").write_text(SWEEP)
    return tmp_path / "sweep.toml"


def outcomes(out):
    return {id: outcome(out / "runs" / id) for id in listed(out)}


def test_a_sweep_that_is_killed_three_times_gives_the_same_numbers(file, tmp_path, expected):
    out, done = tmp_path / "out", {}
    for kill in (
        lambda driver: driver.kill(),
        lambda driver: os.killpg(driver.pid, signal.SIGINT),  # as Ctrl-C does
        lambda driver: driver.terminate(),
    ):
        gate = {"GATE_FOLDER": str(out), "GATE_RUNS": str(len(done) + 8)}  # it cannot finish
        two_at_a_time = "--cpus-per-run", str(max(1, cpu_count() // 2))
        with patch.dict(os.environ, gate), sweeping(file, out, *two_at_a_time) as driver:
            until(lambda before=done: len(finished(out)) >= len(before) + 4)
            ray = driver.children(recursive=True)
            kill(driver)
            assert driver.wait(60) != 0
        # After SIGKILL, Ray's two idle agents try for a minute to report their node's death.
        until(lambda ray=ray: all("Agent" in title(each) for each in alive(ray)), seconds=45)
        end(ray)
        assert done.items() < finished(out).items()
        done = finished(out)
    assert len(done) < 48
    assert len(sweep(file, out, dry_run=True).left) == 48 - len(done)

    sweep(file, out)
    assert done.items() < finished(out).items()
    assert len(expected) == 48
    assert outcomes(out) == expected
    log = (tmp_path / "log").read_text()
    assert "remaining" in log
    assert "Traceback" not in log


def test_a_sweep_on_two_nodes_survives_the_loss_of_the_second(file, tmp_path, expected):
    from ray.cluster_utils import Cluster

    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    out, cluster = tmp_path / "out", Cluster()
    try:
        with patch.dict(os.environ, silent_environment()):
            cluster.add_node(num_cpus=1, include_dashboard=False, _system_config=quick)
            second = cluster.add_node(num_cpus=1)
        raylet = psutil.Process(second.all_processes["raylet"][0].process.pid)
        with sweeping(file, out, "--ray-address", cluster.address) as driver:
            until(lambda: len(finished(out)) >= 4)
            until(lambda: any("perform" in title(each) for each in raylet.children()))
            end([raylet, *raylet.children(recursive=True)])
            assert len(finished(out)) < 48
            assert driver.wait(180) == 0
    finally:
        cluster.shutdown()
    assert outcomes(out) == expected


FRAGILE = """
import os
from pathlib import Path
from torch import nn

def net(shape, classes):
    with Path(__file__).with_name("workers").open("a") as file:
        print(os.getpid(), file=file)
    return nn.Sequential(nn.Flatten(), nn.Linear(64, classes))

def fragile(shape, classes):
    if not Path(__file__).with_name("mended").exists():
        {failure}
    return net(shape, classes)
"""


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("raise KeyError('no such layer')", "no such layer"),
        pytest.param("os._exit(1)", "worker died", marks=pytest.mark.slow),
    ],
)
def test_a_failed_run_is_recorded_and_tried_again(tmp_path, failure, cause):
    (tmp_path / "nets.py").write_text(FRAGILE.format(failure=failure))
    models = [{"model": f"{tmp_path}/nets.py:fragile"}]
    models += [{"model": f"{tmp_path}/nets.py:net", "seed": [0, 1, 2, 3]}]
    tables, out = (
        {"base": {"rounds": 1, "defense": "median"}, "grid": {"x": models}},
        tmp_path / "o",
    )
    one_at_a_time = {"cpus_per_run": cpu_count()}
    with pytest.raises(RunError, match="1 of 5 runs failed"):
        sweep(tables, out, **one_at_a_time)
    (error,) = out.glob("runs/*/error.json")
    assert cause in json.loads(error.read_text())["error"]
    done = finished(out)
    assert len(done) == 4
    assert len(set((tmp_path / "workers").read_text().split())) <= 2

    (tmp_path / "mended").touch()
    main(json.loads((out / "sweep.json").read_text())["command"][1:])
    assert done.items() < finished(out).items()
    assert not error.exists()


@pytest.mark.slow
def test_two_sweeps_on_one_folder_do_each_run_once(file, tmp_path, expected):
    out = tmp_path / "out"
    with sweeping(file, out) as first, sweeping(file, out) as second:
        assert (first.wait(300), second.wait(300)) == (0, 0)
    log = (tmp_path / "log").read_text()
    assert "Waiting for it to end" in log
    assert log.count("/48] ") == 48
    assert outcomes(out) == expected


@pytest.mark.slow
def test_a_run_that_is_too_big_for_this_machine_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "not an address")  # which only --ray-address may set
    with pytest.raises(SettingsError, match="does not have 9999 CPUs"):
        sweep({"grid": {"seed": [0]}}, tmp_path, cpus_per_run=9999)


@pytest.mark.slow
def test_the_callers_own_ray_is_used_and_its_workers_forget_edited_code(tmp_path):
    (tmp_path / "sized.py").write_text(
        "from torch import nn\n"
        "def net(shape, classes):\n"
        "    from width import WIDTH\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(64, WIDTH), nn.Linear(WIDTH, classes))"
    )
    tables = {"base": {"rounds": 1, "defense": "median", "model": f"{tmp_path}/sized.py:net"}}
    with ray_session() as ray:
        for width in (5, 12):
            (tmp_path / "width.py").write_text(f"WIDTH = {width}")
            (result,) = sweep(tables, tmp_path / "out").runs
            assert len(load_file(result.folder / "model.safetensors")["1.bias"]) == width
        assert ray.is_initialized()


def test_an_address_without_a_cluster_is_refused_at_once(tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SettingsError, match="No Ray cluster"):
            sweep({"grid": {"seed": [0]}}, tmp_path, ray_address=address)
