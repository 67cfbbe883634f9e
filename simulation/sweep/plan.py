"""Turns a sweep's cells into checked runs, each of them once."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from run_config import RunConfig, unknown
from run_config.locations import nearby
from simulation.sweep.faults import Faults
from simulation.sweep.grid import Grid
from simulation.sweep.job import Job, Planner
from simulation.sweep.methods import OPTION_TABLES, classes, fields, is_ours, routed
from simulation.sweep.values import Cell, Key, checked


class Plan:
    """The runs of a sweep file that lies in `folder`. `flags` override its settings."""

    def __init__(self, document: Mapping[str, Any], folder: Path, flags: Mapping[str, Any]) -> None:
        self._faults, self._folder = Faults(), folder
        self._grid = grid = Grid(document, folder, self._faults)
        self._planner, self._classes = Planner(), cache(classes)
        self._jobs: dict[str, Job] = {}
        self._asked: set[Key] = set()
        self._used: set[Key] = set()  # by some run
        self._options: dict[str, set[str]] = {table: set() for table in OPTION_TABLES}
        self._matched: set[int] = set()  # the exclusions that some cell met

        forced: Cell = {}
        for key, value in flags.items():
            with self._faults.at(f"--{key}"):
                forced[key,] = checked((key,), value, Path.cwd())
        first = grid.cells[0] if grid.cells else {}
        self._varied = {
            key
            for each in grid.cells
            for key in each.keys() | first.keys()
            if each.get(key) != first.get(key)
        }
        for choice in grid.cells:
            if not self._excludes(cell := grid.base | choice | forced):
                self._add(cell)
        self._find_stray_options()
        if not self._jobs and not self._faults:
            self._faults.add("[[exclude]]", "It leaves no run.")
        self._faults.refuse()
        self.jobs, self.out = list(self._jobs.values()), grid.out

    def notes(self) -> Iterator[str]:
        """What is allowed, but probably not meant."""
        for key in sorted(self._asked - self._used):
            yield f"{'.'.join(key)} has no effect on any run."
        for number, pattern in enumerate(self._grid.excluded):
            if number not in self._matched:
                yield f"No cell has {_label(pattern, self._folder)}, which [[exclude]] names."

    def _excludes(self, cell: Cell) -> bool:
        usual = _defaults(cell.get(("profile",)))
        met = {
            number
            for number, pattern in enumerate(self._grid.excluded)
            if all(_same(cell.get(key, usual.get(key)), value) for key, value in pattern.items())
        }
        self._matched |= met
        return bool(met)

    def _add(self, cell: Cell) -> None:
        settings, used = self._settings(cell)
        self._asked |= cell.keys()
        if self._grid.base_is_sound:
            with self._faults.at(self._describe(cell, used)):
                config = RunConfig.of(settings)
                if idle := config.idle_settings():
                    config = RunConfig.of({k: v for k, v in settings.items() if k not in idle})
                    used = {key for key in used if key[0] not in idle}
                job = self._planner.job(config, self._describe(cell, used))
                self._jobs.setdefault(job.id, job)
        self._used |= used

    def _settings(self, cell: Cell) -> tuple[dict[str, Any], set[Key]]:
        """A run's settings, with the options that its methods have, and the keys they came from."""
        used = {key for key in cell if key[0] not in OPTION_TABLES}
        settings = {key[0]: cell[key] for key in used}
        for table, setting in OPTION_TABLES.items():
            name = settings.get(setting) or _defaults(settings.get("profile"))[setting,]
            methods = self._classes(setting, name)
            self._options[table] |= {*methods, *fields(methods)}
            given = {key[1:]: value for key, value in cell.items() if key[0] == table}
            for key, target in routed(given, methods):
                settings.setdefault(table, {})[target] = given[key]
                used.add((table, *key))
        return settings, used

    def _find_stray_options(self) -> None:
        for table, *steps in sorted(self._asked - self._used):
            setting, known = OPTION_TABLES.get(table), self._options.get(table)
            if setting and known and not (len(steps) > 1 and is_ours(setting, steps[0])):
                stray = unknown(f"option of this sweep's {setting}s", steps[0], sorted(known))
                self._faults.add(".".join([table, *steps]), stray)

    def _describe(self, cell: Cell, used: set[Key]) -> str:
        shown = {key: value for key, value in cell.items() if key in self._varied and key in used}
        return _label(shown, self._folder) or "[base]"


@cache
def _defaults(profile: str | None) -> Cell:
    config = RunConfig.of({"profile": profile})
    return {(name.replace("_", "-"),): value for name, value in config}


def _same(one: Any, other: Any) -> bool:
    """A line of options has its numbers as text."""
    return one == other or str(one) == str(other)


def _label(cell: Cell, folder: Path) -> str:
    texts = {".".join(key): nearby(str(value), folder) for key, value in cell.items()}
    return " ".join(
        f"{key}={text if text.isprintable() else json.dumps(text)}" for key, text in texts.items()
    )
