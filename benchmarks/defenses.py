"""The accuracy and detection tables of docs/results.md. Finished runs are reused."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.runs import Settings, run_all

SEEDS = (0, 1, 2)  # the defaults were tuned on seeds 100 to 105

_SHORT = {"profile": "safefl", "clients": 30, "rounds": 90}
_SIGN_FLIP = {"profile": "gan", "attack": "sign-flip", "malicious": 0.2}
_UNDEFENDED = {**_SHORT, "rounds": 200, "defense": "fedavg"}
_ATTACKS: dict[str, Settings] = {
    "none": {},
    "trim": {"attack": "trim"},
    "scaling": {"attack": "scaling"},
    "dba": {"attack": "dba"},
    "lie, z = 1.5": {"attack": "lie", "attack-strength": 1.5},
    "trim on updates": {"attack": "trim", "attack-options": "on=updates"},
}
_FULL = {name: {"profile": "safefl", **attack} for name, attack in _ATTACKS.items()}

# Each table: its seeds, and the settings of each row.
TABLES: dict[str, tuple[tuple[int, ...], dict[str, Settings]]] = {
    "scaling": (
        (*SEEDS, 3, 4, 5),
        {
            name: {**_SHORT, "attack": "scaling", "defense": name}
            for name in ("oracle", "fedavg", "safefl-cl")
        },
    ),
    "sign-flip": (
        SEEDS,
        {name: {**_SIGN_FLIP, "defense": name} for name in ("oracle", "fedavg", "gan-mixed-1")},
    ),
    "undefended": (
        SEEDS[:1],
        {name: _UNDEFENDED | _ATTACKS[name] for name in _ATTACKS if name not in ("scaling", "dba")}
        | {
            "lie": _UNDEFENDED | {"attack": "lie"},
            "sign-flip": _UNDEFENDED | {"attack": "sign-flip"},
        }
        | {
            f"{name}, strength 2": _UNDEFENDED | {"attack": name, "attack-strength": 2}
            for name in ("scaling", "dba")
        },
    ),
    "safefl-cl": (
        SEEDS[:1],
        _FULL
        | {
            f"{name}, with norm-clip": row | {"defense-options": "rule=norm-clip"}
            for name, row in _FULL.items()
        }
        | {"oracle": _FULL["scaling"] | {"defense": "oracle"}},
    ),
}

_COLUMNS = {
    "accuracy_last_5": "Accuracy",
    "attack_success_rate_last_5": "Attack success",
    "detection_accuracy": "Detection accuracy",
    "false_positive_rate": "Honest rejected",
    "false_negative_rate": "Attackers missed",
}


def table(name: str, data_dir: Path, out: Path) -> Iterator[str]:
    seeds, rows = TABLES[name]
    # Only the last five rounds are tested, which changes no result.
    configs = [
        {**row, "seed": seed, "evaluate-every": 1000} for row in rows.values() for seed in seeds
    ]
    summaries = run_all(configs, data_dir, out)
    yield f"| {name} | {' | '.join(_COLUMNS.values())} |"
    yield "|---" * (1 + len(_COLUMNS)) + "|"
    for label in rows:
        runs = [next(summaries) for _ in seeds]
        yield f"| {label} | {' | '.join(_cell([run[key] for run in runs]) for key in _COLUMNS)} |"


def _cell(values: list[float]) -> str:
    """The median, and the range if the seeds differ."""
    if None in values:
        return ""
    low, middle, high = (f"{pick(values):.3f}" for pick in (min, median, max))
    return middle if low == high else f"{middle} ({low}-{high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds MNIST and FashionMNIST")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    for name in options.tables:
        for line in table(name, options.data_dir, options.out):
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
