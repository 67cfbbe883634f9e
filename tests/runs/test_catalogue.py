"""`fedsieve list`, the page made from it, and a user's own defense."""

import json
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import fedsieve
from deploy.loopback import ROOT
from fedsieve.cli import main
from run_config import SettingsError, user_code
from tests.runs.helpers import lines, simulate

DEFENSES = """safefl-ml safefl-cl gan-fixed gan-clustered gan-mean gan-median gan-mixed-1
gan-mixed-2 fedavg oracle median trimmed-mean krum multi-krum bulyan geomedian flame fldetector
fltrust deepsight backdoor-indicator freqfed fedredefense foolsgold norm-clip nnm dnc alignins"""
ATTACKS = """none trim scaling dba lie sign-flip label-flip noise backdoor adaptive min-max min-sum
ipm mpaf neurotoxin iba clean-label pgd-backdoor a3fl poisonedfl"""
OWN = f"{ROOT}/examples/own-methods/my_defense.py:NearMedian"


def listed(capsys, *flags):
    main(["list", *flags])
    return capsys.readouterr().out


def test_every_name_is_listed_with_its_source_and_the_meaning_of_its_options(capsys):
    catalogue = json.loads(listed(capsys, "--json"))
    assert set(catalogue["defenses"]) >= set(DEFENSES.split())
    assert set(catalogue["attacks"]) >= set(ATTACKS.split())
    for methods in catalogue["details"].values():
        for name, method in methods.items():
            assert method["summary"] and (method["citation"] or name == "oracle"), name
            assert all(each["meaning"] for each in method["options"].values()), name
    options = catalogue["details"]["defenses"]["safefl-cl"]["options"]
    assert options["syngen.iterations"]["default"] == 60 and "variant" not in options


def test_one_method_in_full(capsys):
    assert "noise=0.001" in listed(capsys) and "That is the method" not in listed(capsys)
    assert "That is the method" in " ".join(listed(capsys, "flame").split())


def test_an_own_method_is_described_from_its_file(capsys):
    assert "radius=2: The greatest distance" in listed(capsys, OWN)
    attack = f"{ROOT}/examples/own-methods/my_attack.py:Confuse"
    assert "Confuse (attack)\n  Teach the model" in listed(capsys, attack)


def test_the_page_is_current(capsys):
    """If this fails: fedsieve list --markdown > docs/catalogue.md"""
    assert listed(capsys, "--markdown") == (ROOT / "docs/catalogue.md").read_text()


def test_every_public_name_exists():
    for name, module in fedsieve._HOMES.items():
        assert getattr(fedsieve, name) is getattr(import_module(module), name)


def test_the_app_alone_serves_the_imports_of_own_methods(tmp_path):
    """As on a node that has Flower and torch, but no fedsieve."""
    app = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["flwr"]["app"]
    for source in (file for each in app["fab-include"] for file in ROOT.glob(each.lstrip("/"))):
        (copy := tmp_path / source.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(source.read_bytes())
    code = "import fedsieve; from fedsieve import Attack, Filter; print(fedsieve.__file__)"
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert Path(found.strip()).is_relative_to(tmp_path)


def test_an_own_defense_is_a_rule_too(tmp_path):
    simulate(tmp_path, defense="oracle", defense_options=f"rule={OWN},rule.radius=1", rounds=1)
    assert sum(each["accepted"] for each in lines(tmp_path, "verdicts.jsonl")) == 5


def test_an_installed_package_adds_its_defense_by_entry_point(tmp_path, monkeypatch, capsys):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[fedsieve.defenses]\nnear = my_defense:NearMedian\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(Path(OWN).parent)
    monkeypatch.setattr(user_code, "_entry_points", user_code._entry_points.__wrapped__)
    assert "radius=2" in listed(capsys, "near")
    assert simulate(tmp_path / "run", defense="near", attack="sign-flip", rounds=1)["f1"] == 1


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("class Mine: ...", "must be a subclass"),
        ("from fedsieve import Filter\nclass Mine(Filter): ...", "lacks the method decide"),
        ("class Mien: ...", "Did you mean 'Mien'"),
        ("import absent", "cannot be loaded: ModuleNotFoundError"),
    ],
)
def test_what_is_no_defense_is_refused_before_training(tmp_path, source, complaint):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(SettingsError, match=complaint):
        simulate(tmp_path / "run", defense=f"{tmp_path}/mine.py:Mine")
    assert not (tmp_path / "run").exists()
