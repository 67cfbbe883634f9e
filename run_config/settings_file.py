"""Reads settings from a TOML file."""

import logging
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from run_config.errors import SettingsError, explained
from run_config.locations import locate, locate_attacks, locate_code, locate_dataset, nearby
from run_config.method_options import overlaid, parse_options
from run_config.profiles import PROFILES

PATHS = ("data_dir", "initial_model", "sites", "overrides", "out", "config")
_OPTIONS = ("defense_options", "attack_options")


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{path}, line {line}, is not UTF-8. Save the file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(
            f"{path} is not valid TOML: {error}. Write each key once, as key = value, with text in "
            "straight quotes, a point in decimals, true and false in lower case, and / in paths."
        ) from None


def read_settings(path: Path) -> dict[str, Any]:
    filed = located(read_toml(path), path.parent)
    if "config" in filed:
        raise SettingsError(f"{path} names another config file. Put all settings in one.")
    return filed


def with_file(settings: Mapping[str, Any], default_defense: str) -> dict[str, Any]:
    """Settings under Python's names, laid over those of the file that `config` names."""
    given = _named(settings)
    if "config" not in given:
        return given
    filed = read_settings(locate(str(given.pop("config"))))
    if "local_epochs" in given:
        filed.pop("local_steps", None)
    preset = PROFILES.get(str((given | filed).get("profile")), {})
    meant = {"defense": default_defense} | preset | filed  # whose options the file holds
    for method in meant.keys() & given.keys() & {"defense", "attack"}:
        replaced = _located(method, given[method], Path()) != meant[method]
        if replaced and filed.pop(f"{method}_options", None):
            _note_left_out(method, str(meant[method]))
    with explained():
        options = {
            key: overlaid(filed[key], parse_options(given[key]))
            for key in _OPTIONS
            if key in filed and key in given
        }
    return filed | given | options


@cache  # both apps read the settings many times
def _note_left_out(method: str, name: str) -> None:
    logging.getLogger("fedsieve").warning(
        "The file's [%s-options] are left out, since they are for %s.", method, nearby(name)
    )


def located(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A file's settings, with their relative paths taken from the file's folder."""
    return {key: _located(key, value, folder) for key, value in _named(settings).items()}


def _located(key: str, value: Any, folder: Path) -> Any:
    if key in _OPTIONS:
        with explained():
            return locate_code(parse_options(value), folder)
    if isinstance(value, dict):
        raise SettingsError(
            f"[{key}] is no table of settings. Write settings at the top of the file, as in "
            'defense = "median", and options under [defense-options] or [attack-options].'
        )
    if key == "ignore_columns" and isinstance(value, list):
        return ",".join(map(str, value))
    if not isinstance(value, str):
        return value
    if key in PATHS:
        return str(locate(value, folder))
    if key == "dataset":
        return locate_dataset(value, folder)
    if key == "attack":
        return locate_attacks(value, folder)
    return locate_code(value, folder) if key in ("model", "defense") else value


def _named(settings: Mapping[str, Any]) -> dict[str, Any]:
    """An empty text leaves a setting unset."""
    return {
        key.replace("-", "_"): value for key, value in settings.items() if value not in ("", None)
    }
