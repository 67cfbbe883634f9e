"""Turns a table's columns into inputs. Every statistic comes from the training rows alone."""

import re

import numpy as np
from numpy.typing import NDArray

from run_config import SettingsError
from run_config.spreadsheet import Column, Sheet, categories, is_missing
from workloads.datasets.numerals import Notation
from workloads.datasets.splits import Indices

MAX_CATEGORIES = 100
_FEW = 10  # so many different values can be grades or codes, whatever they look like
_SUSPECT = "Used, though they may be identifiers (ignore-columns leaves them out)"
_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|mrn)$|^id[\W_]|^(index|row|unnamed: \d+|#)$)|[a-z]I[dD]$|^$"
)


def encode(
    columns: list[Column], train: Indices, notation: Notation, sheet: Sheet
) -> tuple[NDArray[np.float32], list[str]]:
    """Every row's inputs, and notes on the columns that were not simply numbers."""
    blocks: list[NDArray[np.float32]] = []
    treated: dict[str, list[str]] = {}
    for column in columns:
        block, treatment = _encoded(column, train, notation, sheet)
        blocks += [] if block is None else [block]
        treated.setdefault(treatment, []).append(repr(column.name))
    notes = [f"{how}: {', '.join(names)}" for how, names in treated.items() if how]
    if not blocks:
        raise SettingsError(
            ". ".join([f"{sheet.path} has no column to learn from", *notes, "Add one."])
        )
    return np.concatenate(blocks, axis=1), notes


def _encoded(
    column: Column, train: Indices, notation: Notation, sheet: Sheet
) -> tuple[NDArray[np.float32] | None, str]:
    values = notation.numbers(column.cells)
    if _IDENTIFIER.search(column.name) or _numbers_rows(values[train]):
        return None, "Left out as identifiers"
    gaps = np.isnan(values)
    texts = [row for row in np.flatnonzero(gaps).tolist() if not is_missing(column.cells[row])]
    worded = np.isin(train, texts).sum()
    known = values[train][~gaps[train]]
    if worded > len(known) or (worded and len(np.unique(known)) <= _FEW):
        return _one_hot(column, train)
    if not len(known):
        return None, "Left out as empty"
    if texts:
        raise SettingsError(
            f"{sheet.path}, line {sheet.lines[texts[0]]}: {column.cells[texts[0]]!r} is not a "
            f"number like the rest of the column {column.name!r}. Correct or empty the cell, or "
            "name the column in ignore-columns."
        )
    # The deviation of a constant column is rounding error, not zero.
    scaled = (values - known.mean()) / (known.std() if np.ptp(known) else 1)
    block = np.where(gaps, 0, scaled).astype(np.float32)[:, None]
    if _all_different_and_whole(known):
        return block, _SUSPECT
    return block, "Gaps filled with the training mean" if gaps.any() else ""


def _numbers_rows(values: NDArray[np.float64]) -> bool:
    """A running number would give away the labels of a sorted file, and is noise in any other."""
    known = values[~np.isnan(values)]
    if not _all_different_and_whole(known):
        return False
    # So many measurements in so narrow a range would repeat, but for a chance of e^-10.
    crowded = len(known) ** 2 > 20 * np.ptp(known)
    return bool(crowded or (np.diff(values) > 0).all())


def _all_different_and_whole(values: NDArray[np.float64]) -> bool:
    return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values) > _FEW


def _one_hot(column: Column, train: Indices) -> tuple[NDArray[np.float32] | None, str]:
    """An empty cell, or a category that training never saw, is all zeros."""
    numbers = np.array(categories(column.cells)[1])
    seen = np.unique(numbers[train][numbers[train] >= 0])
    if len(seen) > min(MAX_CATEGORIES, max(_FEW, len(train) / 2)):
        return None, "Left out as text with too many different values"
    return (numbers[:, None] == seen).astype(np.float32), "Read as categories"
