"""A data set from a CSV file."""

from pathlib import Path

import numpy as np
import torch

from run_config import SettingsError
from run_config.spreadsheet import Column, Sheet, categories, read_sheet
from workloads.datasets.dataset import Dataset, Request, Samples, class_note
from workloads.datasets.features import encode
from workloads.datasets.numerals import Notation
from workloads.datasets.splits import Indices, at_most, held_out

MAX_CLASSES = 1000


def table(path: Path, request: Request) -> Dataset:
    sheet = read_sheet(path, request.label_column)
    notation = Notation.of(sheet)
    class_names, labels = _classes(sheet, notation)
    site_names, site_numbers = sheet.sites(request.site_column) if request.site_column else ([], [])
    sites = np.array(site_numbers or [0] * len(labels))
    train, test = held_out(labels * (sites.max() + 1) + sites)
    train = train[at_most(request.train_size, len(train))]
    test = test[at_most(request.test_size, len(test))]

    inputs, notes = encode(_features(sheet, request), train, notation, sheet)
    training, testing = (
        Samples(torch.from_numpy(inputs[rows]), torch.from_numpy(labels[rows]))
        for rows in (train, test)
    )
    groups = None
    if request.group_column:
        groups = torch.tensor(categories(sheet.column(request.group_column).cells)[1])[test]
    return Dataset(
        training,
        testing,
        len(class_names),
        training.inputs.amin(0),
        training.inputs.amax(0),
        sites=torch.from_numpy(sites[train]) if site_names else None,
        site_names=tuple(site_names),
        groups=groups,
        notes=(class_note(class_names), *sheet.notes, *notes),
    )


def _features(sheet: Sheet, request: Request) -> list[Column]:
    names = [request.site_column or "", *(request.ignore_columns or "").split(",")]
    barred = [sheet.label, *(sheet.column(name) for name in names if name.strip())]
    return [each for each in sheet.columns if not any(each is other for other in barred)]


def _classes(sheet: Sheet, notation: Notation) -> tuple[list[str], Indices]:
    """Numbers are ordered by value, so that 1 and 1.0 are one class."""
    values = notation.numbers(sheet.label.cells)
    if np.isnan(values).any():
        names, numbers = categories(sheet.label.cells)
        labels = np.array(numbers)
    else:
        levels, labels = np.unique(values, return_inverse=True)
        names = [f"{level:g}" for level in levels]
    if not 2 <= len(names) <= min(MAX_CLASSES, len(labels) / 2):
        raise SettingsError(
            f"{sheet.path}: the label column {sheet.label.name!r} has {len(names)} different "
            f"values in {len(labels)} rows. Set label-column to a column of 2 to {MAX_CLASSES} "
            "classes with several rows each; a measurement has to be binned first."
        )
    return names, labels
