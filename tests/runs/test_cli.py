import json
import subprocess
import sys

import pytest

from fedsieve.cli import _COMMANDS, main
from tests.runs.helpers import outcome


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(each) for each in arguments])
    assert stop.value.code == 2
    return capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--defense safefl", "Did you mean 'safefl-"),
        ("--defense Median", "Did you mean 'median'"),
        ("--defence median", "Did you mean '--defense'"),
        ("--attack trim+dbaa", "Did you mean 'dba'"),
        ("--attack trim,dba", "as in trim+dba"),
        ("--resume --watch maybe", "watch: Input should be a valid boolean"),
        ("--attack trim+trim", "twice"),
        ("--dataset mnits", "Did you mean 'mnist'"),
        ("--model lenet", "Did you mean 'lenet5'"),
        ("--model netz.py", "as in netz.py:name"),
        ("--dataset daten.py", "daten.py:name"),
        ("--defense-options seed=3", "move it above [defense-options]"),
        ("--attack trim --attack-options local-steps=3", "local-steps is a setting of the run"),
        ("--profile safe", "Did you mean 'safefl'"),
        ("--partition dirichlett", "Did you mean 'dirichlet'"),
        ("--engine rai", "Did you mean 'ray'"),
        ("--device tpu", "no device 'tpu'"),
        ("--rounds many", "rounds: Input should be a valid integer"),
        ("--malicious 30", "malicious: Input should be less than 1"),
        ("--lr nan", "lr: Input should be a finite number"),
        ("--clients 2000", "only 1437 training samples"),
        ("--attack lie --malicious 0.01", "gives 0"),
        ("--attack lie --malicious 0.99", "none of 10 clients honest"),
        ("--attack lie --attack-start 50", "after the last round"),
        ("--attack dba --attack-options target=10", "from 0 to 9"),
        ("--attack trim --attack-options om=updates", "Did you mean 'on'"),
        ("--defense krum --clients 5", "needs 7 clients"),
        ("--defense-options rule=normclip", "Did you mean 'norm-clip'"),
        ("--defense-options tolerant=5", "Did you mean 'tolerance'"),
        ("--defense safefl-cl --defense-options variant=ml", "already sets variant"),
        ("--defense-options norm-clip", "key=value"),
        ("--defense gan-mean --defense-options warmup=trusted,trusted=12", "numbered 0 to 9"),
        ("--initial-model nowhere.safetensors", "initial-model must be"),
    ],
)
def test_a_slip_is_refused_before_anything_is_written(tmp_path, capsys, flags, message):
    assert message in refusal(capsys, "run", "--out", tmp_path / "run", *flags.split())
    assert not (tmp_path / "run").exists()


def test_a_run_shows_progress_and_is_never_overwritten(tmp_path, capsys):
    main(["run", "--rounds", "2", "--attack", "scaling", "--out", str(tmp_path)])
    shown, first = capsys.readouterr().out, outcome(tmp_path)
    assert "round 2/2" in shown and "attackers missed" in shown and str(tmp_path) in shown
    assert "already holds a run" in refusal(capsys, "run", "--out", tmp_path)
    assert outcome(tmp_path) == first


def test_an_out_that_is_a_file_is_refused(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert "cannot be written" in refusal(capsys, "run", "--out", tmp_path / "file")


def test_settings_without_effect_are_named(tmp_path, capsys):
    main(["run", "--rounds=1", "--alpha=0.1", "--attack-strength=3", f"--out={tmp_path}"])
    assert "schedule or attack: alpha, attack-strength" in capsys.readouterr().out


def test_an_override_for_no_client_is_refused(tmp_path, capsys):
    (tmp_path / "overrides").write_text('10 = "exclude"')
    assert "clients are 0 to 9" in refusal(capsys, "run", "--overrides", tmp_path / "overrides")


def test_the_demo_shows_the_difference(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["demo"])
    assert "attack" in capsys.readouterr().out
    success = {
        name: json.loads(next(tmp_path.glob(f"runs/*-{name}-*/summary.json")).read_text())[
            "attack_success_rate"
        ]
        for name in ("fedavg", "sieve")
    }
    assert success["fedavg"] > 0.9 and success["sieve"] < 0.05


def test_help_and_the_client_app_start_without_torch():
    code = "import sys, fedsieve.cli, client_app; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("command", ["", *(each for each in _COMMANDS if each != "flwr")])
def test_every_command_has_its_help(capsys, command):
    with pytest.raises(SystemExit) as stop:
        main([*command.split(), "--help"])
    shown = capsys.readouterr().out
    assert stop.value.code == 0 and f"usage: fedsieve {command}" in shown
    assert ("95%." in shown) == (command == "run")


def test_a_refused_run_does_not_block_the_corrected_one(tmp_path):
    flags = ["run", "--rounds", "1", "--out", str(tmp_path), "--watch", "true", "--defense"]
    with pytest.raises(SystemExit, match="2"):
        main([*flags, "backdoor-indicator"])
    main([*flags, "median"])
    assert (tmp_path / "summary.json").exists()


def test_a_closed_pipe_ends_a_command_quietly():
    script = f"{sys.executable} -m fedsieve list | true"
    assert subprocess.run(script, shell=True, capture_output=True).stderr == b""


def test_a_command_ends_quietly_with_torchvision_loaded():
    code = "import torchvision, fedsieve.cli; fedsieve.cli.main(['--version'])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_without_ray_the_remedy_names_the_python_that_has_it(capsys, monkeypatch):
    monkeypatch.setattr("simulation.ray_session.find_spec", lambda name: None)
    assert "Under 3.14, run: pip install" in refusal(capsys, "run", "--engine", "ray")
