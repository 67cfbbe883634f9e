"""fedsieve as users install it: in a fresh environment, and used far from any checkout."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import pytest

from run_config import PROFILES
from tests.docs.pages import ROOT, copy_checkout
from tests.docs.terminal import shell
from tests.docs.tutorial import INSTALL, STEPS, follow
from tests.runs.helpers import outcome

pytestmark = pytest.mark.install

INSTALLS = {
    "wheel": """
        pip wheel --no-deps --wheel-dir dist .
        pip install "$(echo dist/*.whl)[ray]"
    """,
    "git": """
        git init && git add . && git -c user.name=test -c user.email= commit -qm all
        pip install "fedsieve[ray] @ git+file://$PWD"
    """,
}

SERVER = """
import sys
from flwr.server.strategy import FedAvg as LegacyFedAvg
from flwr.serverapp.strategy import FedAvg
from fedsieve import defend

defend(FedAvg()), defend(LegacyFedAvg())
print("imported:", {"matplotlib", "ray", "torchvision"} & set(sys.modules))
"""

# With --strict, a comment that ignores no error is itself an error.
TYPED = """
from pathlib import Path
from typing import assert_type
from flwr.serverapp.strategy import FedAvg
from fedsieve import Krum, Turn, Verdict, defend, report, run

assert_type(defend(FedAvg(), Krum()).last_verdicts[0], Verdict)
assert_type(run().folder, Path)
assert_type(report("runs"), Path)
defend(FedAvg(), watch="yes")  # type: ignore[call-overload]
Krum(num_malicious="one")  # type: ignore[arg-type]
Turn()  # type: ignore[call-arg]
"""

EVERY_PROFILE = f"""
import numpy, fedsieve

def load():
    images, labels = numpy.random.rand(4000, 1, 16, 16), numpy.arange(4000) % 10
    return (images, labels), (images[:20], labels[:20])

if __name__ == "__main__":
    for name in {list(PROFILES)}:
        fedsieve.run(profile=name, dataset="small.py:load", rounds=1, out=name)
"""


@pytest.fixture(scope="module", params=INSTALLS)
def environment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    checkout, venv = copy_checkout(folder / "checkout"), folder / "venv"
    try:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        shell(INSTALLS[request.param], checkout, **activated(venv))
        shutil.rmtree(checkout)
        yield venv
    finally:
        shutil.rmtree(venv)  # gigabytes


@pytest.fixture
def user(environment, tmp_path):
    """Who has Flower apps under the names that ours have."""
    (tmp_path / "client_app.py").touch()
    (tmp_path / "server_app.py").touch()
    return partial(shell, folder=tmp_path, **activated(environment))


def activated(venv):
    return {"PATH": os.pathsep.join([str(venv / "bin"), *os.get_exec_path()]), "PYTHONPATH": ""}


def test_both_engines_give_one_result(user, tmp_path):
    for engine in ("local", "ray"):
        user(f"fedsieve run --attack trim+dba --rounds 2 --engine {engine} --out {engine}")
    assert outcome(tmp_path / "ray") == outcome(tmp_path / "local")


def test_a_sweep_ends_in_a_report(user, tmp_path):
    (tmp_path / "two.toml").write_text('[base]\nrounds = 2\n[grid]\ndefense = ["median", "flame"]')
    user("fedsieve sweep two.toml --out two && fedsieve report two")
    assert len(list(tmp_path.glob("two/runs/*/summary.json"))) == 2
    assert "flame" in (tmp_path / "two/report.html").read_text()


def test_the_demo_ends_in_a_report(user, tmp_path):
    assert "Report: " in user("fedsieve demo")
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 1


def test_the_methods_are_listed(user):
    assert "sieve" in json.loads(user("fedsieve list --json"))["defenses"]


def test_the_profiles_run_and_a_papers_sweep_is_understood(user, tmp_path):
    (tmp_path / "small.py").write_text(EVERY_PROFILE)
    user("python -P small.py")
    assert {each.parent.name for each in tmp_path.glob("*/summary.json")} == set(PROFILES)
    shutil.copy(ROOT / "experiments/safefl/rules.toml", tmp_path)
    assert " to do" in user("fedsieve sweep rules.toml --dry-run")


def test_a_server_gets_defend_without_plotting_or_ray(user, tmp_path):
    (tmp_path / "server_app.py").write_text(SERVER)
    assert "imported: set()" in user("python server_app.py")


def test_a_module_that_hides_ours_is_named(user):
    assert "server_app.py shadows fedsieve's" in user("! python -c 'from fedsieve import run'")


def test_mypy_sees_the_types(user, tmp_path):
    (tmp_path / "typed.py").write_text(TYPED)
    mypy = f"{sys.executable} -m mypy --strict --python-executable python typed.py"
    assert "Success" in user(mypy)


def test_the_tutorial_works_from_its_first_line(tmp_path):
    try:
        follow([INSTALL, *STEPS], tmp_path, PYTHONPATH="")
    finally:
        shutil.rmtree(tmp_path / "checkout")
