import tomllib
from pathlib import Path

import pytest

from run_config import PROFILES, VERSION, RunConfig, SettingsError

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
FLWR_DEFAULTS = PROJECT["tool"]["flwr"]["app"]["config"]


def test_flwr_run_knows_every_key_and_changes_no_default():
    assert list(FLWR_DEFAULTS) == ["config", *RunConfig.keys()]
    assert RunConfig.of(FLWR_DEFAULTS) == RunConfig()


def test_one_version():
    assert PROJECT["project"]["version"] == VERSION


@pytest.mark.parametrize("profile", PROFILES)
def test_settings_override_their_profile(profile):
    config = RunConfig.of({"profile": profile, "clients": "30", "local-epochs": 3, "seed": 0})
    assert (config.clients, config.local_epochs, config.local_steps) == (30, 3, None)
    assert config.dataset == PROFILES[profile]["dataset"]


def test_options_nest_in_any_order():
    config = RunConfig.of(
        {"defense-options": "rule.fraction = 0.3, synthetic-size=5, rule=trimmed-mean"}
    )
    assert config.defense_options == {
        "rule": {"name": "trimmed-mean", "fraction": "0.3"},
        "synthetic_size": "5",
    }


@pytest.mark.parametrize(
    ("share", "clients", "count"), [(0.29, 100, 29), (0.3, 30, 9), (0.25, 10, 3), (0.3, 2, 1)]
)
def test_attackers_are_rounded_to_the_nearest(share, clients, count):
    assert RunConfig(attack="lie", malicious=share, clients=clients).num_attackers == count


def test_the_federation_sets_the_clients_unless_they_are_given():
    assert RunConfig.for_federation(FLWR_DEFAULTS, 2).clients == 2
    for settings in ({"clients": 100}, {"profile": "safefl"}):
        with pytest.raises(SettingsError, match="--federation-config num-supernodes=100"):
            RunConfig.for_federation(FLWR_DEFAULTS | settings, 2)


def test_the_image_holds_every_library_but_torch_which_it_takes_from_elsewhere():
    image = (
        (Path(__file__).parent.parent / "deploy/image/requirements.txt").read_text().splitlines()
    )
    ours = {
        each
        for each in PROJECT["project"]["dependencies"]
        if not each.startswith(("torch", "flwr"))
    }
    assert ours <= set(image)
