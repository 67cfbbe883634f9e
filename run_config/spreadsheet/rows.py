"""Finds the separator, the header and the rows of a CSV file."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from run_config.errors import SettingsError
from run_config.spreadsheet.cells import column_key

MAX_BYTES = 500_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # rows


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SettingsError(
                f"{path} exceeds the limit of {MAX_BYTES:,} bytes. Load it in a dataset factory."
            )
        content = path.read_bytes()
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    text = from_bytes(content, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None or "\0" in str(text):
        raise SettingsError(f'{path} is no CSV text. In a spreadsheet, save it as "CSV UTF-8".')
    return str(text).lstrip("\ufeff")


def read_rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it starts."""
    reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                if reader.line_num > line and any(_swallowed(cell, separator, row) for cell in row):
                    raise csv.Error("a quote runs on over other rows")
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise SettingsError(f"{path}, line {line}: {error}. Close the open quote.") from None


def _swallowed(cell: str, separator: str, row: list[str]) -> bool:
    """Whether a cell of several lines is really rows that a stray quote has run together."""
    return any(later.count(separator) >= max(1, len(row) - 1) for later in cell.splitlines()[1:])


def find_header(text: str, label: str, path: Path) -> tuple[str, list[str], int]:
    """The separator, cells and line of the first row that names the label and is no title."""
    candidates = []
    for separator in _SEPARATORS:
        head: list[tuple[int, list[str]]] = []
        with suppress(SettingsError):  # under the right separator, reading the rows reports it
            head.extend(islice(read_rows(text[:1_000_000], separator, path), _HEADER_WITHIN))
        widths = [sum(map(bool, row)) for _, row in head]
        for (line, row), width in zip(head, widths, strict=True):
            if width > max(1, max(widths) / 2):
                named = bool(label) and column_key(label) in map(column_key, row)
                candidates.append(((named, -line, width), (separator, row, line)))
    if not candidates:
        raise SettingsError(
            f"{path} has no header of two or more columns. Save it as CSV, with the columns' "
            "names above the data."
        )
    return max(candidates)[1]
