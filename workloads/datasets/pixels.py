"""Decodes image files of any size and mode into one batch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps
from torch import Tensor

from run_config import SettingsError

MAX_PIXELS = 1 << 30  # in all: 13 GB of colour floats, and over twice Tiny-ImageNet
_SURVEYED = 500


def usual_size(files: Sequence[str]) -> tuple[int, int]:
    """The commonest width and height, among some files spread over the list."""
    sizes: Counter[tuple[int, int]] = Counter()
    for file in files[:: 1 + len(files) // _SURVEYED]:
        with _opened(file) as image:
            on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            sizes[(image.height, image.width) if on_its_side else image.size] += 1
    return sizes.most_common(1)[0][0]


def decode(files: Sequence[str], size: tuple[int, int]) -> tuple[Tensor, bool]:
    """The images as [N, 3, H, W], and whether every file is in a grey mode."""
    width, height = size
    if len(files) * width * height > MAX_PIXELS:
        raise SettingsError(
            f"{len(files)} images of {width}x{height} exceed the limit of {MAX_PIXELS:,} pixels. "
            "Set image-size, such as 64, or a lower train-size or test-size."
        )
    pixels, grey = np.empty((len(files), height, width, 3), np.uint8), True
    for row, file in zip(pixels, files, strict=True):
        with _opened(file) as image:
            grey &= image.mode != "P" and Image.getmodebase(image.mode) == "L"
            ImageOps.exif_transpose(image, in_place=True)
            resized = _eight_bits(image).convert("RGB").resize(size, Image.Resampling.BILINEAR)
            row[:] = np.asarray(resized)
    return torch.from_numpy(pixels).permute(0, 3, 1, 2), grey


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deeper images to white."""
    if image.mode == "F":
        raise ValueError("its pixels are floats, whose range only a dataset factory can know")
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    return image


@contextmanager
def _opened(file: str) -> Iterator[Image.Image]:
    try:
        with Image.open(file) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise SettingsError(
            f"The image {file!r} cannot be read: {error}. Replace or remove it."
        ) from None
