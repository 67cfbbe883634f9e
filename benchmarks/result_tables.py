"""Runs the tables of docs/results.md and prints them. Finished runs are reused."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from benchmarks.markdown import Row, table
from benchmarks.runs import Settings, run_all

Label = str | tuple[str, ...]  # one cell or several


@dataclass(frozen=True)
class Column:
    heading: str
    metric: str
    changes: Settings = field(default_factory=dict)  # to the row's settings


ACCURACY = Column("Accuracy", "accuracy_last_5")
SUCCESS = Column("Attack success", "attack_success_rate_last_5")
DETECTION = Column("Detection accuracy", "detection_accuracy")
ERRORS = (
    Column("Honest rejected", "false_positive_rate"),
    Column("Attackers missed", "false_negative_rate"),
)


@dataclass(frozen=True)
class Table:
    heading: Label
    rows: Sequence[tuple[Label, Settings]]
    columns: Sequence[Column]
    seeds: int = 1

    def measured(self, first_seed: int, device: str, data_dir: Path, out: Path) -> Iterator[Row]:
        seeds = range(first_seed, first_seed + self.seeds)
        # Only the last five rounds are tested, which changes no result.
        configs = [
            {**row, **column.changes, "seed": seed, "device": device, "evaluate-every": 1000}
            for _, row in self.rows
            for column in self.columns
            for seed in seeds
        ]
        summaries = run_all(configs, data_dir, out)
        yield *_cells_of(self.heading), *(each.heading for each in self.columns)
        for label, _ in self.rows:
            cells = (_cell([next(summaries)[each.metric] for _ in seeds]) for each in self.columns)
            yield *_cells_of(label), *cells


def attack_row(common: Settings, attack: str, options: str = "") -> tuple[str, Settings]:
    label = f"`{attack}`, `{options}`" if options else f"`{attack}`"
    return label, {**common, "attack": attack, "attack-options": options}


def _cells_of(label: Label) -> tuple[str, ...]:
    return (label,) if isinstance(label, str) else label


def _cell(values: list[float]) -> str:
    """The median, and the range if the seeds differ."""
    if None in values:
        return ""
    low, middle, high = (f"{pick(values):.3f}" for pick in (min, median, max))
    return middle if low == high else f"{middle} ({low}-{high})"


def main(tables: Mapping[str, Table], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds the data sets")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0, help="the first; tuning began at 100")
    options = parser.parse_args()
    for name in options.tables:
        rows = tables[name].measured(options.seed, options.device, options.data_dir, options.out)
        print(table(rows), flush=True)
