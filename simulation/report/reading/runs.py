"""One run, and the settings that decide which runs are comparable."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite
from pathlib import Path
from typing import Any, Literal

Status = Literal["finished", "failed", "missing", "unfinished", "unreadable"]
Value = str | int | float | bool
Factors = tuple[tuple[str, Value], ...]

MAIN_SETTINGS = ("dataset", "model", "clients", "partition", "rounds", "malicious")

# They cannot change a result, so runs that differ in these alone are repeats of one experiment.
_LABELS = ("seed", "name", "out", "resume")


@dataclass(eq=False)
class Run:
    id: str
    folder: Path
    status: Status
    settings: dict[str, Any]  # as `RunConfig.described` gives them; empty if unreadable
    summary: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    version: str | None = None
    sweep_command: tuple[str, ...] = ()

    @property
    def finished(self) -> bool:
        return self.status == "finished"

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    @cached_property
    def flat(self) -> dict[str, Any]:
        """The settings, with each option under a key such as defense-options.rule.bound."""
        flat = {key: value for key, value in self.settings.items() if not key.endswith("-options")}
        for table in ("defense-options", "attack-options"):
            for key, value in leaves(self.settings.get(table, {}), table):
                flat[key.removesuffix(".name")] = typed(value)
        return flat

    @cached_property
    def factors(self) -> Factors:
        """Everything but the seed that the results can depend on."""
        idle = self.settings["attack"] == "none"
        return tuple(
            sorted(
                (key, value if isinstance(value, Value) else spelled(value))
                for key, value in (self.flat | {"version": self.version}).items()
                if value is not None and key not in _LABELS and not (idle and tunes_attack(key))
            )
        )


def tunes_attack(key: str) -> bool:
    return key == "attack-strength" or key.startswith("attack-options.")


def leaves(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in options.items():
        path = f"{prefix}.{key}".lstrip(".").replace("_", "-")
        if isinstance(value, Mapping):
            yield from leaves(value, path)
        else:
            yield path, value


def spelled(value: Any) -> str:
    """A value as a user writes it on the command line."""
    if isinstance(value, list):
        return f"[{','.join(map(spelled, value))}]"
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def typed(value: Any) -> Any:
    """The command line stores an option as "3", and a sweep file as 3."""
    if isinstance(value, list):
        return [typed(each) for each in value]
    with suppress(TypeError, ValueError, OverflowError):
        if isfinite(number := json.loads(value)):
            return number
    return value
