"""Whole runs on the embedded data, in process."""

import json

import pytest
import torch
from safetensors.torch import load_file

from client_app.client import Client
from server_app.defenses import KINDS
from tests.runs.helpers import lines, outcome, simulate

SHORT_WARM_UP = {
    "safefl": "trajectory-length=3,syngen.iterations=3",
    "gan": "warmup-rounds=2",
    "fldetector": "window=1",
    "backdoor": "epochs=2",
    "fedredefense": "iterations=3,steps=1,threshold=0.95",
}


@pytest.mark.parametrize("defense", KINDS)
def test_both_apis_give_the_same_run(tmp_path, defense):
    options = SHORT_WARM_UP.get(defense.split("-")[0])
    for api in ("message", "legacy"):
        simulate(
            tmp_path / api,
            api=api,
            defense=defense,
            defense_options=options,
            attack="trim+dba",
            rounds=4,
        )
    message, legacy = (
        [each["accepted"] for each in lines(tmp_path / api, "verdicts.jsonl")]
        for api in ("message", "legacy")
    )
    assert message == legacy and len(message) == 40
    torch.testing.assert_close(
        *(load_file(tmp_path / api / "model.safetensors") for api in ("message", "legacy")),
        atol=1e-4,
        rtol=1e-3,
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"attack": "trim"},
        {"attack": "trim", "attack_options": "on=updates", "attack_strength": 20},
        {"attack": "trim", "knowledge": "partial", "attack_strength": 6},
        {"attack": "lie", "attack_strength": 20},
        {"attack": "lie", "knowledge": "partial", "attack_strength": 20},
        {"attack": "sign-flip"},
    ],
    ids=str,
)
def test_untargeted_attacks_cost_accuracy(tmp_path, settings):
    attacked, oracle = (
        simulate(tmp_path / name, defense=name, rounds=15, **settings)
        for name in ("fedavg", "oracle")
    )
    assert attacked["accuracy"] < oracle["accuracy"] - 0.05
    assert attacked["attack_success_rate"] is None


@pytest.mark.parametrize("attack", ["scaling", "dba"])
def test_backdoors_work_undefended_and_safefl_stops_them(tmp_path, attack):
    attacked, defended = (
        simulate(tmp_path / name, defense=name, attack=attack, attack_strength=3, clients=20)
        for name in ("fedavg", "safefl-cl")
    )
    assert attacked["attack_success_rate"] > 0.9 and attacked["accuracy"] > 0.9
    assert defended["attack_success_rate"] < 0.1 and defended["accuracy"] > 0.9


def test_the_gan_filter_stops_a_sign_flip(tmp_path):
    summary = simulate(tmp_path, defense="gan-mixed-1", attack="sign-flip")
    assert summary["accuracy"] > 0.9 and summary["false_negative_rate"] < 0.05


def test_multi_krum_is_told_no_more_attackers_than_there_are(tmp_path):
    summary = simulate(tmp_path, defense="multi-krum", attack="scaling", clients=7, rounds=1)
    assert summary["detection_accuracy"] == 1


def test_a_seed_repeats_and_another_does_not(tmp_path):
    settings = {"attack": "trim", "participation": 0.5, "partition": "dirichlet", "rounds": 3}
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        simulate(tmp_path / name, seed=seed, **settings)
    assert outcome(tmp_path / "first") == outcome(tmp_path / "again") != outcome(tmp_path / "other")


def test_the_results_folder(tmp_path):
    settings = {"attack": "scaling", "attack_start": 3, "participation": 0.8, "evaluate_every": 2}
    simulate(tmp_path, defense="oracle", rounds=8, **settings)
    summary, config = (
        json.loads((tmp_path / name).read_text()) for name in ("summary.json", "config.json")
    )
    rounds, verdicts = lines(tmp_path, "rounds.jsonl"), lines(tmp_path, "verdicts.jsonl")

    assert summary["format_version"] == config["format_version"] == 1
    assert summary["accuracy"] == rounds[-1]["accuracy"]
    assert summary["accuracy_last_5"] == pytest.approx(
        sum(each["accuracy"] for each in rounds[3:]) / 5
    )
    assert [summary[f"false_{kind}_rate"] for kind in ("positive", "negative")] == [0, 0]
    assert [each["round"] for each in rounds if each["accuracy"] is None] == [1, 3]
    assert len(verdicts) == 64 and len({each["node_id"] for each in verdicts}) == 10
    attackers = config["attacks"][0]["clients"]
    assert all(
        each["malicious"] == (each["round"] >= 3 and each["node_id"] in attackers)
        for each in verdicts
    )

    simulate(
        tmp_path / "rerun",
        **{key: value for key, value in config["settings"].items() if key != "out"},
    )
    assert outcome(tmp_path / "rerun") == outcome(tmp_path)


def test_rates_that_do_not_apply_are_null(tmp_path):
    assert (
        simulate(tmp_path / "rule", defense="median", attack="lie", rounds=1)["detection_accuracy"]
        is None
    )
    clean = simulate(tmp_path / "clean", rounds=1)
    assert (clean["false_positive_rate"], clean["false_negative_rate"]) == (0, None)


def test_a_pretrained_model_is_the_gan_filters_third_warm_up(tmp_path):
    simulate(tmp_path / "before", defense="fedavg", rounds=20)
    summary = simulate(
        tmp_path / "after",
        initial_model=tmp_path / "before" / "model.safetensors",
        defense="gan-median",
        defense_options="warmup=pretrained,generator.steps=50",
        attack="trim",
        rounds=2,
    )
    assert summary["accuracy"] > 0.9 and summary["false_negative_rate"] == 0


@pytest.mark.parametrize("api", ["message", "legacy"])
def test_one_failing_client_does_not_end_the_run_but_all_do(tmp_path, monkeypatch, api):
    failing, train = {4}, Client.train
    monkeypatch.setattr(
        Client, "train", lambda self, i, content: 1 / 0 if i in failing else train(self, i, content)
    )
    simulate(tmp_path / "one", api=api, attack="lie", rounds=2)
    assert "ZeroDivisionError" in lines(tmp_path / "one", "verdicts.jsonl")[4]["reason"]

    failing.update(range(10))
    with pytest.raises(RuntimeError, match="Every client failed"):
        simulate(tmp_path / "all", api=api, rounds=2)
    assert not (tmp_path / "all" / "summary.json").exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("defense", ["safefl-cl", "gan-mixed-1"])
def test_a_run_on_cuda(tmp_path, defense):
    assert (
        simulate(tmp_path, device="cuda", defense=defense, attack="sign-flip+dba")["accuracy"]
        > 0.85
    )
