"""A real SuperLink and real SuperNodes, with TLS and keys, and what can go wrong with them."""

import tomllib

import pytest
import tomli_w

from deploy.loopback import ROOT, Deployment, wait_until
from strategies.operations.records import read_records
from tests.runs.helpers import lines, outcome, simulate

SITES = ["Oslo", "Lyon", "Graz"]

GARBAGE_APP = """
from flwr.app import Array
from flwr.clientapp import ClientApp

from client_app import app as honest
from server_app import app

server = app
client = ClientApp()


@client.train()
def train(message, context):
    reply = honest(message, context)
    if context.node_config["partition-id"] == 1:
        reply.content["arrays"]["1.weight"] = Array("float32", (64, 64), "numpy.ndarray", b"noise")
    return reply
"""


@pytest.fixture
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("deployment"), SITES) as deployment:
        yield deployment


def decisions(out, site):
    return [each.decision for each in read_records(out / "audit.jsonl").sites[site]]


def recorded(out, rounds):
    return lambda: (out / "rounds.jsonl").exists() and len(lines(out, "rounds.jsonl")) >= rounds


def test_a_deployment_gives_the_simulated_result(deployment, tmp_path):
    settings = {"attack": "trim", "rounds": 2}
    output = deployment.run(ROOT, sites=deployment.sites, out=tmp_path / "deployed", **settings)
    assert "Finished in" in output, output
    simulate(tmp_path / "local", clients=3, **settings)
    assert outcome(tmp_path / "deployed") == outcome(tmp_path / "local")
    assert read_records(tmp_path / "deployed" / "audit.jsonl").sites.keys() == set(SITES)


@pytest.mark.slow
def test_a_node_is_killed_mid_round_and_comes_back(deployment, tmp_path):
    settings = {"defense": "oracle", "rounds": 3}
    run_id = deployment.submit(ROOT, sites=deployment.sites, out=tmp_path, **settings)
    wait_until(lambda: (deployment.folder / "Lyon.log").read_text().count("Receiving: train") == 2)
    deployment.kill("Lyon")
    wait_until(recorded(tmp_path, 2))  # Flower refuses the key until it has noticed the death
    deployment.start_node("Lyon")

    output = deployment.flwr("log", run_id)
    assert "Round 2, Lyon: error 5" in output and "Finished in" in output, output
    assert decisions(tmp_path, "Lyon") == ["accepted", "absent", "accepted"]
    assert decisions(tmp_path, "Oslo") == ["accepted"] * 3
    assert not any(each["rejected"] for each in lines(tmp_path, "rounds.jsonl"))


@pytest.mark.slow
def test_the_server_is_killed_with_its_disk_full_and_resumes(tmp_path):
    out = tmp_path / "deployed"
    settings = {"rounds": 4, "resume": True}
    with Deployment(tmp_path, SITES) as deployment:
        run_id = deployment.submit(ROOT, sites=deployment.sites, out=out, **settings)
        wait_until(recorded(out, 1))
        (out / "checkpoint.safetensors.part").symlink_to("/dev/full")
        wait_until(lambda: "No space left on device" in deployment.flwr("log", run_id, "--show"))
        assert not (out / "summary.json").exists()

    with Deployment(tmp_path, SITES) as deployment:
        output = deployment.run(ROOT, sites=deployment.sites, out=out, **settings)
    assert "Resuming after round" in output and "Finished in" in output, output
    simulate(tmp_path / "unbroken", clients=3, **settings)
    assert outcome(out) == outcome(tmp_path / "unbroken")


@pytest.mark.slow
def test_a_node_sends_garbage(deployment, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    components = {"serverapp": "garbage:server", "clientapp": "garbage:client"}
    flwr = {
        "publisher": "tests",
        "components": components,
        "config": project["tool"]["flwr"]["app"]["config"],
    }
    app = tmp_path / "garbage"
    app.mkdir()
    (app / "garbage.py").write_text(GARBAGE_APP)
    (app / "pyproject.toml").write_text(
        tomli_w.dumps(
            {"project": {"name": "garbage", "version": "1.0"}, "tool": {"flwr": {"app": flwr}}}
        )
    )

    output = deployment.run(app, sites=deployment.sites, out=tmp_path / "run", rounds=2)
    assert "Lyon: invalid reply: array '1.weight' cannot be decoded" in output, output
    assert decisions(tmp_path / "run", "Lyon") == ["invalid"] * 2
    assert lines(tmp_path / "run", "rounds.jsonl")[-1]["accuracy"] > 0.6
