"""Image folders: CLASS/*.jpg, or the same below train/ and test/."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from run_config import SettingsError
from run_config.spreadsheet import natural_order
from workloads.datasets.dataset import Dataset, Request, Samples, class_note
from workloads.datasets.images import standardised
from workloads.datasets.pixels import decode, usual_size
from workloads.datasets.splits import at_most, held_out
from workloads.datasets.store import is_visible, stored, visible_files

Listing = list[tuple[str, str]]  # of each image, the file and its class

_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_TRAIN, _TEST = ("train", "training"), ("test", "testing", "val", "valid", "validation")


def image_folder(folder: Path, request: Request) -> Dataset:
    def build() -> Dataset:
        parts = {each.name.lower(): each for each in _subfolders(folder)}
        train, test = (
            next((parts[name] for name in names if name in parts), None)
            for names in (_TRAIN, _TEST)
        )
        if train is None:
            return from_listings(listing(folder), None, request)
        return from_listings(listing(train), listing(test) if test else None, request)

    return stored(folder, request, build)


def listing(folder: Path) -> Listing:
    found = [
        (file, each.name)
        for each in _subfolders(folder)
        for file in visible_files(each)
        if file.lower().endswith(_SUFFIXES)
    ]
    if not found:
        raise SettingsError(
            f"{folder} has no images in class folders. Arrange them as CLASS/name.png, or as "
            f"train/CLASS/name.png and test/CLASS/name.png. These are read: {' '.join(_SUFFIXES)}."
        )
    return found


def from_listings(train: Listing, test: Listing | None, request: Request) -> Dataset:
    """Only the images that the run uses are decoded."""
    names = sorted({name for _, name in train}, key=natural_order)
    numbers = {name: number for number, name in enumerate(names)}
    if len(names) < 2:
        raise SettingsError(
            f"{request.dataset} has only the class {names[0]!r}. Give the folder that holds a "
            "folder for each class."
        )
    if test is None:
        rows = held_out(np.array([numbers[name] for _, name in train]))
        train, test = ([train[row] for row in part] for part in rows)
    if strangers := sorted({name for _, name in test} - numbers.keys()):
        raise SettingsError(
            f"The test images have classes that the training images lack: {strangers}. "
            "Name the class folders alike in both."
        )
    train = [train[row] for row in at_most(request.train_size, len(train))]
    test = [test[row] for row in at_most(request.test_size, len(test))]

    side = request.image_size
    size = (side, side) if side else usual_size([file for file, _ in train])
    (pixels, grey), (test_pixels, _) = (
        decode([file for file, _ in part], size) for part in (train, test)
    )
    if grey:
        pixels, test_pixels = pixels[:, :1], test_pixels[:, 1:2]  # green is nearest to brightness
    labels, test_labels = (
        torch.tensor([numbers[name] for _, name in part]) for part in (train, test)
    )
    dataset = standardised(
        Samples(pixels, labels), Samples(test_pixels, test_labels), request, len(names)
    )
    return replace(dataset, notes=(class_note(names),))


def _subfolders(folder: Path) -> list[Path]:
    try:
        return sorted(each for each in folder.iterdir() if each.is_dir() and is_visible(each.name))
    except OSError as error:
        raise SettingsError(f"{folder} cannot be read: {error.strerror}. Check the path.") from None
