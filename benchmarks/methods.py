"""The seconds that each defense and attack adds to a round, at 10 and at 100 clients."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from attacks.adversary import ATTACKS
from benchmarks import markdown
from server_app.defenses import KINDS
from simulation.public import run

CLIENTS = (10, 100)
FEDERATION: dict[str, Any] = {
    "profile": "safefl",
    "train_size": 6400,
    "test_size": 100,
    "malicious": 0.2,
}
# Warm-ups are cut short, so that the last two rounds are of the lasting kind.
_OPTIONS = {
    "safefl": "trajectory-length=2,syngen.steps=1,syngen.iterations=1",
    "gan": "warmup-rounds=1",
    "fldetector": "window=1",
}


def last_rounds(**settings: Any) -> list[dict[str, Any]]:
    """The rows of a run's last three rounds."""
    with tempfile.TemporaryDirectory() as out:
        lines = (run(**FEDERATION, **settings, out=out).folder / "rounds.jsonl").read_text()
    return [json.loads(line) for line in lines.splitlines()[-3:]]


def defense_seconds(name: str, **settings: Any) -> float:
    options = _OPTIONS.get(name.partition("-")[0])
    rows = last_rounds(
        defense=name, defense_options=options, attack="trim", rounds=4 if options else 2, **settings
    )
    return fmean(row["server_seconds"] for row in rows[1:])


def round_seconds(name: str, **settings: Any) -> float:
    first, _, last = last_rounds(attack=name, defense="fedavg", rounds=3, **settings)
    return (last["seconds"] - first["seconds"]) / 2


def tables(only: list[str] | None, **settings: Any) -> Iterator[str]:
    for title, names, seconds in (
        ("Defense", KINDS, defense_seconds),
        ("Attack", ["none", *ATTACKS], round_seconds),
    ):
        rows = [
            (f"`{name}`", *(f"{seconds(name, clients=count, **settings):.3f}" for count in CLIENTS))
            for name in names
            if not only or name in only
        ]
        yield markdown.table([(title, *(f"{count} clients" for count in CLIENTS)), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds MNIST")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    for table in tables(**vars(parser.parse_args())):
        print(table, flush=True)


if __name__ == "__main__":
    main()
