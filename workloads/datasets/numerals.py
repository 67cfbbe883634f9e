"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from run_config import SettingsError
from run_config.spreadsheet import Sheet

_SURVEYED = 1000  # rows
# Currency signs and thousands separators go, and typographic minus signs become plain ones.
_PLAIN = str.maketrans("\u2212\u2013", "--", "$€£¥'\u2019 \u00a0\u202f\u2009")


class Notation:
    def __init__(self, point: str, thousands: str) -> None:
        self._point, self._thousands = point, thousands
        whole = rf"[1-9]\d{{0,2}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}|\d*"
        self._pattern = re.compile(rf"[-+]?({whole})([{point}]\d*)?([eE][-+]?\d+)?")

    @classmethod
    def of(cls, sheet: Sheet) -> Notation:
        """The notation that reads more of the file. Where that leaves a doubt, it is an error."""
        point, comma = cls(".", ","), cls(",", ".")
        lead, doubts = 0, []
        for column in sheet.columns:
            for line, cell in zip(sheet.lines[:_SURVEYED], column.cells, strict=False):
                if "," in cell or "." in cell:
                    first, second = point.number(cell), comma.number(cell)
                    lead += math.isnan(second) - math.isnan(first)
                    if abs(first - second) > 0 and ("," in cell or sheet.separator == ";"):
                        doubts.append((line, cell))
        if doubts and not lead:
            raise SettingsError(
                f"{sheet.path}, line {doubts[0][0]}: {doubts[0][1]!r} may have decimals or a "
                "thousands separator. Save the file with commas between cells, decimal points "
                "and no thousands separators."
            )
        return comma if lead < 0 else point

    def numbers(self, cells: Sequence[str]) -> NDArray[np.float64]:
        """NaN stands for each cell that is no finite number."""
        if self._point == "." and "_" not in "".join(cells):
            with suppress(ValueError):  # the usual case, many times faster
                values = np.array([cell or "nan" for cell in cells], dtype=np.float64)
                return np.where(np.isfinite(values), values, np.nan)
        known = {cell: self.number(cell) for cell in set(cells)}
        return np.array([known[cell] for cell in cells])

    def number(self, cell: str) -> float:
        text = cell.translate(_PLAIN)
        if text.startswith("(") and text.endswith(")"):  # an accountant's minus
            text = f"-{text[1:-1]}"
        if text.endswith("-"):
            text = f"-{text[:-1]}"
        digits = text.removesuffix("%")
        if self._pattern.fullmatch(digits):
            with suppress(ValueError):
                value = float(digits.replace(self._thousands, "").replace(self._point, "."))
                if math.isfinite(value):
                    return value if digits == text else value / 100
        return math.nan
