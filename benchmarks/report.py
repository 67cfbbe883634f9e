"""Times `fedsieve report` on large folders, which are filled with copies of one real run."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from run_config import RunConfig
from simulation.runner import run

_RUN = {"defense": "safefl-cl", "attack": "scaling", "clients": 30, "rounds": 200}
_QUICK = {"local-steps": 1, "defense-options": "syngen.iterations=20"}
_SWEEPS: dict[str, dict[str, Iterable[Any]]] = {
    "29 defenses, 20 attacks, 4 seeds": {
        "defense": ["fedavg", "oracle", *(f"defense-{n}" for n in range(27))],
        "attack": ["none", *(f"attack-{n}" for n in range(19))],
        "seed": range(4),
    },
    "100 setups, 5 defenses, 2 attacks, 2 seeds": {
        "malicious": [n / 25 for n in range(1, 11)],
        "lr": [n / 100 for n in range(1, 11)],
        "defense": ["fedavg", "oracle", "median", "krum", "safefl-cl"],
        "attack": ["none", "scaling"],
        "seed": range(2),
    },
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        real = Path(scratch, "real")
        run(RunConfig.of({**_RUN, **_QUICK, "out": real}))
        for name, grid in _SWEEPS.items():
            _measure(name, _sweep(real, Path(scratch, name), grid))
        large = shutil.copytree(real, Path(scratch, "large"))
        for name in ("verdicts.jsonl", "audit.jsonl"):
            with (large / name).open("w") as file:
                file.writelines(_enlarged(real / name))
        _measure("a run of 1,000 clients and 1,000 rounds", large)
        _measure("its audit log", large / "audit.jsonl")


def _sweep(real: Path, folder: Path, grid: dict[str, Iterable[Any]]) -> Path:
    runs = {}
    for number, values in enumerate(product(*grid.values())):
        runs[f"{number}"] = RunConfig.of(_RUN | dict(zip(grid, values, strict=True))).described()
        shutil.copytree(real, folder / "runs" / f"{number}", copy_function=os.link)
    (folder / "sweep.json").write_text(
        json.dumps({"format_version": 1, "command": [], "runs": runs})
    )
    return folder


def _enlarged(path: Path) -> Iterator[str]:
    rows = [row for row in map(json.loads, path.read_text().splitlines()) if "decision" in row]
    for round, client in product(range(1000), range(1000)):
        row = rows[round % 200 * 30 + client % 30]
        yield json.dumps(row | {"round": round + 1, "node_id": client, "site": f"s{client}"}) + "\n"


def _measure(name: str, path: Path) -> None:
    started, before = time.perf_counter(), os.times()
    command = [sys.executable, "-m", "fedsieve", "report", str(path)]
    page = Path(subprocess.check_output(command, text=True).strip().removeprefix("Report: "))
    seconds, busy = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
    print(f"{name}: {seconds:.1f} s ({busy:.1f} s of CPU), {page.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
