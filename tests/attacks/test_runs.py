"""Every attack in real runs, on data and models of all kinds."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from attacks.adversary import ATTACKS, Adversary
from attacks.backdoors.backdoor import Backdoor
from attacks.backdoors.boosted import DBA
from attacks.backdoors.learning import LearnedBackdoor
from attacks.untargeted.statistical import Trim
from run_config import RunConfig, SettingsError, user_code
from tests.runs.helpers import lines, outcome, simulate
from workloads.workload import Workload

OWN = "tests.attacks.own_code"
AWKWARD = {"model": f"{OWN}:Awkward", "defense": "fedavg", "rounds": 2, "clients": 4}


def unsound(folder):
    return [each for each in lines(folder, "verdicts.jsonl") if not each["accepted"]]


@pytest.mark.parametrize("name", ATTACKS)
def test_each_attack_is_described_for_the_catalogue(name):
    kind = ATTACKS[name]
    assert kind.__doc__ and kind.citation and kind.needs and kind.deviations
    assert all(field.description for field in kind.model_fields.values())


@pytest.mark.parametrize("data", ["table", "colour", "tokens"])
@pytest.mark.parametrize("name", ATTACKS)
def test_each_attack_runs_alone_on_any_data_and_an_awkward_model(tmp_path, caplog, name, data):
    settings = {**AWKWARD, "dataset": f"{OWN}:{data}", "attack": name, "batch_size": 5}
    settings |= {"knowledge": "partial"} if data == "table" else {}
    settings |= {"attack_options": "patience=1"} if name == "iba" else {}
    settings |= {"attack_strength": 2} if name in ("mpaf", "adaptive", "evasive") else {}
    if data == "tokens":
        settings["model"] = f"{OWN}:reader"
        if issubclass(ATTACKS[name], LearnedBackdoor):
            with pytest.raises(SettingsError, match=f"{name}: the trigger is learned"):
                simulate(tmp_path, **settings)
            return
    summary = simulate(tmp_path, **settings)
    assert not unsound(tmp_path) and "no usable answer" not in caplog.text
    assert (summary["attack_success_rate"] is not None) == issubclass(ATTACKS[name], Backdoor)
    if data != "tokens":
        model = load_file(tmp_path / "model.safetensors")
        initial = Workload(RunConfig.of(settings)).new_model()
        assert model["first.weight"].equal(model["second.weight"])
        assert model["frozen.weight"].allclose(initial.frozen.weight)


@pytest.mark.parametrize("name", ["backdoor", "neurotoxin", "pgd-backdoor", "a3fl"])
def test_backdoors_work_undefended_and_keep_the_accuracy(tmp_path, name):
    summary = simulate(tmp_path, attack=name, defense="fedavg", rounds=15)
    assert summary["attack_success_rate"] > 0.8 and summary["accuracy"] > 0.8


@pytest.mark.parametrize("name", ["label-flip", "adaptive", "ipm", "mpaf", "poisonedfl"])
def test_untargeted_attacks_wreck_an_undefended_model(tmp_path, name):
    assert simulate(tmp_path, attack=name, defense="fedavg", rounds=8)["accuracy"] < 0.3


def test_no_attack_ends_a_run_whose_model_is_wrecked(tmp_path):
    simulate(
        tmp_path,
        attack="+".join(ATTACKS),
        clients=30,
        malicious=0.8,
        participation=0.6,
        partition="dirichlet",
        alpha=0.05,
        defense="fedavg",
        rounds=8,
    )
    assert load_file(tmp_path / "model.safetensors")["1.weight"].abs().max() > 1e6
    assert "absent" not in {each["decision"] for each in lines(tmp_path, "verdicts.jsonl")}


@pytest.mark.parametrize("name", ["adaptive", "min-max", "min-sum", "ipm", "noise", "poisonedfl"])
def test_an_attacker_may_be_the_only_client_of_a_round(tmp_path, caplog, name):
    simulate(tmp_path, attack=name, defense="median", participation=0.1, malicious=0.8, rounds=3)
    assert sum(each["attackers"] for each in lines(tmp_path, "rounds.jsonl")) >= 2
    assert not unsound(tmp_path) and "no usable answer" not in caplog.text


def test_a_hybrid_splits_the_attackers_and_their_options():
    settings = {
        "attack": "trim+dba",
        "attack-strength": 4,
        "attack-options": "on=updates,dba.strength=3",
    }
    trim, dba = Adversary(RunConfig.of({**settings, "clients": 100})).teams
    assert (trim.attack, dba.attack) == (Trim(strength=4, on="updates"), DBA(strength=3))
    assert len(trim.members) == len(dba.members) == 15 and set(trim.members).isdisjoint(dba.members)


def test_attackers_are_honest_outside_their_schedule():
    adversary = Adversary(RunConfig(attack="lie", attack_start=2, attack_every=2, attack_stop=5))
    assert [len(adversary.attackers(round)) for round in range(1, 7)] == [0, 3, 0, 3, 0, 0]


def test_own_attacks_join_hybrids_with_options_by_path_or_entry_point(monkeypatch):
    monkeypatch.setattr(user_code, "installed", lambda kind: {"counter": f"{OWN}:Counter"})
    file = Path(__file__).with_name("own_code.py")
    config = RunConfig(attack=f"{file}:Jitter+counter+lie", attack_options="Jitter.size=3")
    teams = Adversary(config).teams
    assert [team.name for team in teams] == ["Jitter", "Counter", "lie"]
    assert teams[0].attack.size == 3


@pytest.mark.parametrize(
    ("attack", "options", "message"),
    [
        (f"{OWN}:table", "", "derives from fedsieve.Attack"),
        (f"{OWN}:Moody", "", "derives from fedsieve.Attack"),
        (f"{OWN}:Unfinished", "", "the method observe"),
        (f"{OWN}:Jitter", "sise=2", "Did you mean 'size'"),
        ("lie+dba", "dbs.target=2", "Did you mean 'dba'"),
        ("backdoor", "source=2", "other than target"),
    ],
)
def test_a_wrong_attack_is_refused_before_training(tmp_path, attack, options, message):
    with pytest.raises(SettingsError, match=message):
        simulate(tmp_path, attack=attack, attack_options=options)
    assert not list(tmp_path.iterdir())


def test_dropout_and_an_attacks_own_draws_follow_the_seed_alone(tmp_path):
    for name, other_seed in (("first", 1), ("second", 2)):
        with torch.random.fork_rng():
            before = torch.manual_seed(other_seed).get_state()
            simulate(tmp_path / name, attack=f"{OWN}:Jitter", **AWKWARD)
            assert torch.get_rng_state().equal(before)
    assert outcome(tmp_path / "first") == outcome(tmp_path / "second")
