"""Reads the tables of a sweep file, and multiplies the grid out into cells."""

from collections import UserList
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from run_config import SettingsError, unknown
from run_config.locations import locate
from run_config.method_options import parse_options
from run_config.settings_file import read_settings
from simulation.sweep.faults import Faults
from simulation.sweep.methods import OPTION_TABLES
from simulation.sweep.values import Cell, Key, checked, is_setting, steps

MAX_CELLS = 100_000
_TABLES = ("base", "grid", "exclude")


class Grid:
    """A value with a fault is noted and left out, so that the rest can still be checked."""

    def __init__(self, document: Mapping[str, Any], folder: Path, faults: Faults) -> None:
        self._folder, self._faults = folder, faults
        self.out: Path | None = None
        self.base: Cell = {}
        self.base_is_sound = True
        tables = self._tables(document)
        base = dict(self._leaves("[base]", tables["base"]))
        for key, value in (self._filed(base.pop(("config",), None)) | base).items():
            self._fix(key, value)
        self.cells = self._cells("[grid]", tables["grid"])
        self.excluded = [
            cell for table in tables["exclude"] for cell in self._cells("[[exclude]]", table)
        ]

    def _tables(self, document: Mapping[str, Any]) -> dict[str, Any]:
        tables: dict[str, Any] = {"base": {}, "grid": {}, "exclude": []}
        for given, table in document.items():
            name = ".".join(steps(given))
            entries = table if name == "exclude" and isinstance(table, list) else [table]
            if name not in _TABLES and (isinstance(table, Mapping) or name.startswith("ex")):
                self._faults.add(f"[{given}]", unknown("table", name, _TABLES))
            elif name not in _TABLES:
                self._faults.add(given, "Put settings under [base], and lists under [grid].")
            elif not all(isinstance(each, Mapping) for each in entries):
                self._faults.add(given, f"Write a table, headed [{name}].")
            elif name == "exclude":
                tables[name] += entries
            elif tables[name]:
                self._faults.add(f"[{given}]", f"There are two [{name}] tables. Join them.")
            else:
                tables[name] = table
        if not (tables["base"] or tables["grid"] or self._faults):
            self._faults.add("[grid]", "There are no settings. Write a [base] and a [grid] table.")
        return tables

    def _leaves(self, place: str, table: Any, above: Key = ()) -> Iterator[tuple[Key, Any]]:
        seen = set()
        for name, value in table.items():
            key = above + steps(name)
            if key in seen or key == ("exclude",):
                cause = "It is there twice." if key in seen else "Give it a [[exclude]] table."
                self._faults.add(f"{place} {'.'.join(key)}", cause)
                continue
            seen.add(key)
            if len(key) == 1 and key[0] in OPTION_TABLES and not isinstance(value, list):
                given, value = value, {}
                with self._faults.at(f"{place} {key[0]}"):
                    value = _option_table(given)
            if isinstance(value, Mapping) and key[0] in OPTION_TABLES:
                yield from self._leaves(place, value, key)
            else:
                yield key, value

    def _filed(self, name: object) -> Cell:
        """The settings of a run's file, but for those that place that one run."""
        if not name:
            return {}
        with self._faults.at("[base] config"):
            filed = read_settings(locate(str(name), self._folder))
            shared = {key: filed[key] for key in filed if key not in ("out", "resume")}
            return dict(self._leaves("[base] config:", shared))
        self.base_is_sound = False
        return {}

    def _fix(self, key: Key, value: Any) -> None:
        if key == ("out",) and isinstance(value, str):
            self.out = self._folder / Path(value).expanduser()
        elif (*key, value) not in (("engine", "local"), ("resume", True)):
            with self._faults.at(f"[base] {'.'.join(key)}"):
                may_be_list = len(key) > 1 or key == ("ignore-columns",)
                if isinstance(value, list) and not may_be_list:
                    raise SettingsError("[base] takes one value. Move the list to [grid].")
                self.base[key] = checked(key, value, self._folder)
                return
            self.base_is_sound &= not is_setting(key)

    def _cells(self, place: str, table: Mapping[str, Any]) -> list[Cell]:
        """Every way to take one choice from each key of the table."""
        axes = [self._axis(place, key, value) for key, value in self._leaves(place, table)]
        _require_few(prod(map(len, axes)))
        taken: set[Key] = set()
        for axis in axes:
            keys = {key for choice in axis for key in choice}
            for key in sorted(keys & taken):
                self._faults.add(f"{place} {'.'.join(key)}", "Two axes set it. Keep one.")
            taken |= keys
        return [
            {key: value for choice in choices for key, value in choice.items()}
            for choices in product(*axes)
        ]

    def _axis(self, place: str, key: Key, values: Any) -> list[Cell]:
        name, choices = ".".join(key), []
        values = values if isinstance(values, list) else [values]
        _require_few(len(values))
        if not values:
            self._faults.add(f"{place} {name}", "The list is empty. Add a value, or remove it.")
        for value in values:
            if key[0] in OPTION_TABLES and (len(key) == 1 or isinstance(value, Mapping)):
                choices += self._cells(place, {name: value})
            elif isinstance(value, Mapping) and _links(key, value):
                choices += self._cells(f"{place} {name}:", value)
            else:
                with self._faults.at(f"{place} {name}"):
                    choices.append({key: checked(key, value, self._folder)})
            _require_few(len(choices))
        return choices or ([] if is_setting(key) else [{}])


def _links(key: Key, table: Mapping[str, Any]) -> bool:
    """Whether the table holds linked settings. An axis under a setting's name must set it."""
    return not is_setting(key) or key in map(steps, table)


def _option_table(given: Any) -> Mapping[str, Any]:
    table = parse_options(given) if isinstance(given, str) else given
    if not isinstance(table, Mapping):
        raise SettingsError(f'Write options as a table or as "key=value", not {given!r}.')
    return _held(table) if isinstance(given, str) else table


def _held(value: Any) -> Any:
    """A list in a line of options is one value, where a list in [grid] offers choices."""
    if isinstance(value, dict):
        return {key: _held(each) for key, each in value.items()}
    return UserList(value) if isinstance(value, list) else value


def _require_few(cells: int) -> None:
    if cells > MAX_CELLS:
        raise SettingsError(
            f"[grid] has {cells:,} cells or more, and a sweep may have {MAX_CELLS:,}. "
            "Split it into several files."
        )
