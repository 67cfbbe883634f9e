"""Attacks on a copy of the defense in use."""

import random

import pytest
from safetensors.torch import load_file

from attacks.coordinates import Coordinates
from run_config import RunConfig, RunError
from server_app import experiment
from strategies.parts.syngen import SynGen
from tests.attacks.own_code import Locked, Moody, Shaped
from tests.attacks.test_runs import AWKWARD, OWN
from tests.runs.helpers import lines, simulate
from workloads.workload import Workload


def rejected(folder):
    return [each["attackers_rejected"] for each in lines(folder, "rounds.jsonl")]


@pytest.mark.parametrize("api", ["message", "legacy"])
def test_a_rehearsal_foretells_the_round(tmp_path, api):
    settings = {**AWKWARD, "attack": f"{OWN}:Shaped", "defense": "norm-clip", "rounds": 1}
    simulate(tmp_path, malicious=0.5, api=api, **settings)
    coordinates = Coordinates(Workload(RunConfig.of(settings)).new_model())
    model, (accepted, update) = load_file(tmp_path / "model.safetensors"), Shaped.promises[-1]
    assert accepted.tolist() == [True, True]
    assert (coordinates.vector(model) - coordinates.vector()).allclose(update, atol=1e-6)
    assert model["norm.running_mean"].min() > 3


@pytest.mark.parametrize("defense", ["krum", "multi-krum", "median", "trimmed-mean", "norm-clip"])
def test_adaptive_gets_through_and_does_harm(tmp_path, defense):
    settings = {"defense": defense, "partition": "dirichlet", "rounds": 6}
    attacked = simulate(tmp_path / "attacked", attack="adaptive", **settings)
    assert max(rejected(tmp_path / "attacked")) < 3
    clean = simulate(tmp_path / "clean", **{**settings, "defense": "fedavg"})
    assert attacked["accuracy"] < clean["accuracy"] - 0.05


def test_adaptive_leaves_the_real_defense_and_its_random_stream_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "defense_for", lambda *_: Moody())
    monkeypatch.setattr(Moody, "decisions", [])
    simulate(tmp_path, attack="adaptive", attack_options="trials=9", rounds=3)
    # All ten decisions of a round, nine trials and the real one, start from the same state.
    assert len(Moody.decisions) == 30 and len(set(Moody.decisions)) == 3
    assert sorted(set(Moody.decisions))[2][:2] == (3, 2)
    scores = [each for each in lines(tmp_path, "verdicts.jsonl") if each["round"] == 3]
    median = sorted(each["score"] for each in scores)[4]
    assert [each["score"] for each in scores if each["malicious"]] == pytest.approx(
        [2 * median] * 3, rel=0.05
    )
    assert rejected(tmp_path) == [0] * 3 and random.random() != Moody.decisions[-1][2]


def test_with_partial_knowledge_no_honest_update_reaches_the_attack(tmp_path):
    def sent(name, noise):
        settings = {"attack": "adaptive", "knowledge": "partial", "client_noise": noise}
        simulate(tmp_path / name, defense="norm-clip", rounds=1, **settings)
        return [x["score"] for x in lines(tmp_path / name, "verdicts.jsonl") if x["malicious"]]

    assert sent("quiet", 0) == sent("noisy", 1)


def test_safefl_synthesises_once_for_all_trials(tmp_path, monkeypatch):
    calls, synthesize = [], SynGen.synthesize
    monkeypatch.setattr(SynGen, "synthesize", lambda *each: calls.append(1) or synthesize(*each))
    options = "trajectory-length=3,syngen.iterations=3"
    simulate(tmp_path, attack="adaptive", defense="safefl-cl", defense_options=options, rounds=4)
    assert len(calls) == 2 and rejected(tmp_path) == [0] * 4


def test_a_defense_that_cannot_be_copied_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "defense_for", lambda *_: Locked())
    with pytest.raises(RunError, match="needs a copy of the defense"):
        simulate(tmp_path, attack="adaptive")
