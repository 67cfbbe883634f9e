"""What attackers learn is shared, tested with, and kept on every engine and across a resume."""

import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.torch import load_file

from run_config import RunConfig, SettingsError
from simulation.runner import run
from strategies.guard import Guard
from strategies.operations.checkpoint import read_snapshot
from tests.attacks.test_runs import OWN
from tests.runs.helpers import lines, outcome, simulate

STATEFUL = {
    "attack": "iba+a3fl+clean-label+neurotoxin+poisonedfl+adaptive+evasive",
    "attack_options": "patience=2,usage=global-update,test-every=2,poisonedfl.strength=2",
    "model": f"{OWN}:Awkward",
    "defense": "norm-clip",
    "client_noise": 0.001,
    "clients": 12,
    "malicious": 0.7,
    "participation": 0.8,
    "rounds": 4,
}


def test_a_team_shares_one_memory_and_keeps_it_through_an_accident(tmp_path, caplog):
    simulate(tmp_path, attack=f"{OWN}:Counter", defense="median", rounds=4)
    sizes = sum(each.numel() for each in load_file(tmp_path / "model.safetensors").values())
    malicious = {
        (each["round"], each["node_id"])
        for each in lines(tmp_path, "verdicts.jsonl")
        if each["malicious"]
    }
    counts = [
        each["evidence"]["norm"] / sizes**0.5
        for each in lines(tmp_path, "audit.jsonl")
        if (each.get("round"), each.get("node_id")) in malicious
    ]
    assert counts == pytest.approx([1] * 3 + [2] * 6 + [3] * 3, rel=1e-3)
    assert caplog.text.count("its team keeps what it knew") == 1


def test_success_is_measured_with_the_newest_trigger(tmp_path):
    settings = {
        "attack": "clean-label",
        "attack_start": 6,
        "attack_options": "bound=0.2,passes=9",
        "rounds": 6,
    }
    simulate(tmp_path, defense="oracle", **settings)
    *_, plain, fitted = (each["attack_success_rate"] for each in lines(tmp_path, "rounds.jsonl"))
    assert fitted > plain + 0.2


def test_ray_gives_the_local_result(tmp_path):
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in STATEFUL.items()]
    file = Path(__file__).with_name("own_code.py")
    command = ["run", "--engine=ray", f"--out={tmp_path}/ray", *flags, f"--model={file}:Awkward"]
    subprocess.run([sys.executable, "-m", "fedsieve", *command], check=True)
    simulate(tmp_path / "local", **STATEFUL)
    assert outcome(tmp_path / "ray") == outcome(tmp_path / "local")


def interrupt(monkeypatch, out, method, round, **settings):
    original = getattr(Guard, method)
    calls = []

    def failing(*arguments):
        calls.append(1)
        if len(calls) == round:
            raise KeyboardInterrupt
        return original(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Guard, method, failing)
        run(RunConfig.of({"out": out, "resume": True, **settings}))


@pytest.mark.parametrize(
    ("method", "learned", "api"), [("broadcast", 2, "message"), ("screen_training", 3, "legacy")]
)
def test_a_run_resumes_whether_or_not_the_lost_round_had_learned(
    tmp_path, monkeypatch, method, learned, api
):
    settings, out = {**STATEFUL, "api": api}, tmp_path / "broken"
    interrupt(monkeypatch, out, method, 3, **settings)
    assert read_snapshot(out / "checkpoint.safetensors").facts["round"] == 2
    assert read_snapshot(out / "attackers.safetensors").facts["round"] == learned
    simulate(out, resume=True, **settings)
    simulate(tmp_path / "unbroken", **settings)
    assert outcome(out) == outcome(tmp_path / "unbroken")


def test_a_run_whose_attackers_have_lost_their_memory_is_not_resumed(tmp_path, monkeypatch):
    settings = {"attack": "poisonedfl", "defense": "median"}
    interrupt(monkeypatch, tmp_path, "screen_training", 2, **settings)
    (tmp_path / "attackers.safetensors").unlink()
    with pytest.raises(SettingsError, match="attackers' memory of round 1"):
        simulate(tmp_path, resume=True, **settings)
