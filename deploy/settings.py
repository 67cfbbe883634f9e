"""Turns the variables of docker-compose.yml into a run config."""

import shlex
from collections.abc import Mapping

from run_config import RunConfig, SettingsError

_VARIABLES = (
    "DEFENSE",
    "DEFENSE_OPTIONS",
    "ATTACK",
    "ATTACK_OPTIONS",
    "ATTACK_STRENGTH",
    "DATASET",
    "ROUNDS",
    "WATCH",
)

# A deployed round costs a process on every node, so the run has few rounds with more work in each.
_DEFAULTS = {"defense": "sieve", "attack": "scaling", "rounds": "10", "local-epochs": "3"}
_SHORT_WARM_UPS = {"safefl": "trajectory-length=5", "gan": "warmup-rounds=3"}

# These name paths inside the containers, or follow from the compose file.
_RESERVED = {"clients", "data-dir", "out", "overrides", "sites"}


def run_settings(environment: Mapping[str, str]) -> dict[str, str]:
    """The settings that the variables ask for, checked before any node starts."""
    named = {name.lower().replace("_", "-"): environment.get(name) for name in _VARIABLES}
    given = _pairs(environment.get("SETTINGS", "")) | {k: v for k, v in named.items() if v}
    if reserved := sorted(_RESERVED & given.keys()):
        raise SettingsError(f"The deployment sets {', '.join(reserved)}. Take it out of SETTINGS.")

    settings = ({} if "profile" in given else _DEFAULTS) | given
    settings["clients"] = environment["SITES"]
    if environment.get("DATA_DIR"):
        settings["data-dir"] = "/data"
    config = RunConfig.of(settings)
    if "profile" not in given:
        settings.setdefault(
            "defense-options", _SHORT_WARM_UPS.get(config.defense.split("-")[0], "")
        )
        if config.attack == "scaling":
            settings.setdefault("attack-strength", "5")
    return settings


def _pairs(text: str) -> dict[str, str]:
    try:
        return dict(each.split("=", 1) for each in shlex.split(text))
    except ValueError:
        raise SettingsError(f'SETTINGS is "{text}". Write it as in "lr=0.05 seed=1".') from None
