"""The operator's word on who each node is, and on who always or never counts."""

import os
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from strategies.log import logger
from strategies.options import unknown

Source = Mapping[Any, str] | str | os.PathLike[str]  # a live mapping, or a TOML file of one
Override = Literal["admit", "exclude"]

_FORMS = {"sites": '4021 = "Site name"', "overrides": '"Site name" = "exclude"'}
_OVERRIDES: dict[str, Override] = {"admit": "admit", "exclude": "exclude"}


class Sites:
    """Reads both tables anew in each round. A slip is refused at first, and later ignored."""

    def __init__(self, names: Source | None, overrides: Source | None) -> None:
        self._names_source, self._overrides_source = names, overrides
        self.names = read_names(names)
        self.overrides = self._read_overrides()

    def refresh(self) -> None:
        self.names = _or_keep(lambda: read_names(self._names_source), self.names)
        self.overrides = _or_keep(self._read_overrides, self.overrides)

    def name(self, node_id: int) -> str:
        return self.names.get(node_id, f"node {node_id}")

    def _read_overrides(self) -> dict[int, Override]:
        ids = {name.casefold(): node_id for node_id, name in self.names.items()}
        overrides = {}
        for site, action in _table(self._overrides_source, "overrides").items():
            known = str(ids.get(site.casefold(), site.removeprefix("node ")))
            if not known.isdecimal():
                raise unknown("site in the overrides", site, self.names.values())
            if action.lower() not in _OVERRIDES:
                raise unknown(f"override for {site!r}:", action, _OVERRIDES)
            overrides[int(known)] = _OVERRIDES[action.lower()]
        return overrides


def read_names(source: Source | None) -> dict[int, str]:
    table = _table(source, "sites")
    for node_id, name in table.items():
        if not node_id.isdecimal() or not name or not name.isprintable():
            raise ValueError(
                f'Each of the sites is a node id and a name, as in 4021 = "Oslo", '
                f"not {node_id!r} = {name!r}."
            )
    for name, count in Counter(name.casefold() for name in table.values()).items():
        if count > 1:
            raise ValueError(f"{count} sites are named {name!r}. Give each node its own name.")
    return {int(node_id): name for node_id, name in table.items()}


def _table(source: Source | None, kind: str) -> dict[str, str]:
    form = f"Each line has the form {_FORMS[kind]}, with the quotes."
    if isinstance(source, str | os.PathLike):
        try:
            source = tomllib.loads(Path(source).expanduser().read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ValueError(f"The {kind} file cannot be read: {error}. Create it.") from None
        except ValueError as error:
            raise ValueError(
                f"The {kind} file {source} is not UTF-8 TOML: {error}. {form}"
            ) from None
    for key, value in (source or {}).items():
        if not isinstance(value, str):
            raise ValueError(f"The {kind} have a faulty entry at {key!r}. {form}")
    return {str(key).strip(): value.strip() for key, value in (source or {}).items()}


def _or_keep[Value](read: Callable[[], Value], last: Value) -> Value:
    try:
        return read()
    except ValueError as error:
        logger.error("%s The last valid version stays in force.", error)
        return last
