"""Fills in the page's tables. Each follows a comment such as `<!-- table gan accuracy -->`."""

import re
from collections import defaultdict
from collections.abc import Sequence

from benchmarks import markdown
from benchmarks.reproduction.tables import ROOT, Table, ours, published

PAGE = ROOT / "docs" / "reproduction.md"

_TABLE = re.compile(r"(<!-- table (\S+) (.+) -->\n)\n*(?:\|.*\n)*\n*")
_HEADINGS = {
    "accuracy": "ACC",
    "attack_success_rate": "ASR",
    "detection_accuracy": "DACC",
    "false_positive_rate": "FPR",
    "false_negative_rate": "FNR",
    "true_positive_rate": "TPR",
    "true_negative_rate": "TNR",
}


def filled(page: str) -> str:
    return _TABLE.sub(
        lambda at: f"{at[1]}\n{side_by_side(ours(at[2]), published(at[2]), at[3].split())}\n", page
    )


def side_by_side(own: Table, paper: Table, metrics: Sequence[str]) -> str:
    """A column for each attack and metric. What the paper does not measure is left out."""
    usual = next(iter(own)).split()
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for cell, figures in own.items():
        row, attack = _place(cell.split(), usual)
        for metric in metrics:
            if theirs := paper[cell].get(metric):
                heading = attack if len(metrics) == 1 else f"{attack} {_HEADINGS[metric]}".strip()
                rows[row][heading] = f"{float(figures[metric]):.2f} ({theirs})"
    columns = list(dict.fromkeys(heading for row in rows.values() for heading in row))
    lines = [["", *columns], *([row, *(rows[row].get(c, "") for c in columns)] for row in rows)]
    return markdown.table(lines)


def _place(settings: Sequence[str], usual: Sequence[str]) -> tuple[str, str]:
    """A cell's row and attack. The row names its data, its defense, and what else is unusual."""
    words, attack = [], ""
    for setting in settings:
        key, _, value = setting.partition("=")
        if key == "attack":
            attack = f"`{value}`"
        elif key in ("dataset", "defense"):
            words.append(f"`{value}`")
        elif setting not in usual:
            words.append(f"`{setting.removeprefix('defense-options.')}`")
    return ", ".join(words) or "as described", attack
