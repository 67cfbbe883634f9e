"""A labelled table, without its titles, empty rows and totals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from run_config.errors import SettingsError, unknown
from run_config.spreadsheet.cells import UNKNOWN, categories, column_key, folded
from run_config.spreadsheet.rows import find_header, read_rows, read_text

_TOTALS = {"total", "totals", "grand total", "sum"}


class Column(NamedTuple):
    name: str
    cells: Sequence[str]


@dataclass(frozen=True)
class Sheet:
    """The rows that have a label, by column."""

    path: Path
    separator: str
    columns: list[Column]
    label: Column
    lines: list[int]
    notes: list[str]

    def column(self, name: str) -> Column:
        return self.columns[_position(name, [each.name for each in self.columns], self.path)]

    def sites(self, name: str) -> tuple[list[str], list[int]]:
        column = self.column(name)
        if column is self.label:
            raise SettingsError(f"{name!r} is the label-column. Set site-column to another.")
        names, numbers = categories(column.cells)
        if -1 in numbers:
            raise SettingsError(
                f"{self.path}, line {self.lines[numbers.index(-1)]}: the site column "
                f"{column.name!r} is empty. Name the site in every row."
            )
        return names, numbers


def read_sheet(path: Path, label_column: str | None) -> Sheet:
    text = read_text(path)
    separator, header, start = find_header(text, label_column or "", path)
    if not label_column:
        raise SettingsError(
            f"Set label-column to the column of {path} to predict: {list(filter(None, header))}."
        )
    label = _position(label_column, header, path)
    rows, lines, unlabelled = [], [], []
    for line, row in read_rows(text, separator, path):
        if line <= start or row == header:
            continue
        if any(row[len(header) :]):
            raise SettingsError(
                f"{path}, line {line}, has {len(row)} cells under a header of {len(header)}. "
                f"Put quotes around cells that hold a {separator!r}."
            )
        row = row[: len(header)] + [""] * (len(header) - len(row))
        if folded(row[label]) in UNKNOWN:
            unlabelled.append(line)
        else:
            rows.append(row)
            lines.append(line)
    notes = []
    if unlabelled:
        notes.append(
            f"Rows left out for want of a label: {len(unlabelled)}, first at line {unlabelled[0]}"
        )
    if rows and folded(next(filter(None, rows[-1]))).rstrip(":") in _TOTALS:
        rows.pop()
        notes.append(f"Left out as totals: line {lines.pop()}")
    if not rows:
        raise SettingsError(f"{path} has no row with a label under its header. Add the data.")
    every = list(map(Column, header, zip(*rows, strict=True), strict=True))
    columns = [each for each in every if any(each.cells) or each.name]
    return Sheet(path, separator, columns, every[label], lines, notes)


def count_sites(path: Path, label_column: str, site_column: str) -> int:
    """The file is read again only when it has been written."""
    return _count_sites(path, label_column, site_column, path.stat().st_mtime_ns)


@lru_cache
def _count_sites(path: Path, label_column: str, site_column: str, written: int) -> int:
    return len(read_sheet(path, label_column).sites(site_column)[0])


def _position(name: str, header: Sequence[str], path: Path) -> int:
    found = [i for i, each in enumerate(header) if column_key(each) == column_key(name)]
    if len({header[i] for i in found}) == len(found) and name in header:  # such as x beside X
        return header.index(name)
    if not found:
        raise unknown(f"column of {path}", name, filter(None, header))
    if len(found) > 1:
        raise SettingsError(f"{path} has {len(found)} columns named {name!r}. Rename all but one.")
    return found[0]
