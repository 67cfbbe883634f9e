"""What makes two runs the same: their settings, the version, and the user's code and data."""

import json
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from run_config import RunConfig
from run_config.user_code import is_reference
from strategies.options import Options

_WITHOUT_BEARING = {"name", "profile", "out", "data-dir", "resume", "round-timeout", "node-wait"}


def bearing(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that bear on the result."""
    # What a factory reads is unknown, so the folder that it is given has to count.
    kept = {"data-dir"} if is_reference(settings["dataset"]) else set()
    return {key: value for key, value in settings.items() if key not in _WITHOUT_BEARING - kept}


def identify(config: RunConfig, defense: Options, attacks: list[Options], fingerprint: str) -> str:
    """Options count as the methods read them, and files by name, so that a project can move."""
    settings = bearing(config.described()) | {
        "defense-options": _as_read(config.defense_options, [defense]),
        "attack-options": _as_read(config.attack_options, attacks),
        **{
            key: "+".join(Path(each).name for each in str(value).split("+"))
            for key in ("dataset", "model", "defense", "attack", "initial-model", "overrides")
            if (value := getattr(config, key.replace("-", "_")))
        },
    }
    return digest([settings, fingerprint])


def _as_read(given: Mapping[str, Any], methods: list[Options]) -> list[dict[str, Any]]:
    """A method's dump has its defaults too, but may leave out an option that it was given."""
    return [{**given, **method.model_dump()} for method in methods]


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=_plain)
    return sha256(text.encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)
