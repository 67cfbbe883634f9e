"""Compares cells as a person would: letter case and stray spaces make no difference."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

UNKNOWN = {"", "na", "n/a", "n.a.", "nan", "null", "?", "#n/a"}
# These can name a class, but in a column of numbers they mark a gap.
_NO_NUMBER = {"none", "unknown", "missing", ".", "-", "--", "\u2013", "\u2014", "#div/0!"}


def tidied(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).split()
    return "".join(filter(str.isprintable, " ".join(words)))


def folded(text: str) -> str:
    return tidied(text).casefold()


def column_key(name: str) -> str:
    return folded(name.replace("_", " ").replace("-", " "))


def is_missing(cell: str) -> bool:
    return not cell or (key := folded(cell)) in UNKNOWN or key in _NO_NUMBER


def natural_order(name: str) -> tuple[str, str]:
    """A sort key that puts "site 2" before "site 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name


def categories(cells: Sequence[str]) -> tuple[list[str], list[int]]:
    """The categories in order, each in its commonest spelling, and each cell's; -1 if empty."""
    keys = {cell: folded(cell).removesuffix(".") for cell, _ in Counter(cells).most_common()}
    spellings = {key: cell for cell, key in reversed(keys.items()) if key}
    numbers = {key: number for number, key in enumerate(sorted(spellings, key=natural_order))}
    names = [tidied(spellings[key]) for key in numbers]
    return names, [numbers.get(keys[cell], -1) for cell in cells]
