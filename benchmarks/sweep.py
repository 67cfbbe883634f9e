"""A sweep's speed-up on two cores, and the time of a dry run and a report over many runs."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import tomli_w

from simulation.public import sweep

_METHODS = {
    "defense": ["oracle", "fedavg", "median", "safefl-cl"],
    "attack": ["none", "trim", "scaling", "sign-flip"],
}
_CELLS = 16
# The fastest way without a sweep: one process, which imports torch and loads the data once.
_ONE_AFTER_ANOTHER = """
import sys
from simulation.public import run, sweep
for each in sweep(sys.argv[1], "serial", dry_run=True, progress=False).runs:
    run(**each.settings | {"out": each.folder})
"""


def timed(folder: Path, cores: int, *arguments: object) -> float:
    """The seconds that Python takes with these arguments, start-up included."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        check=True,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    return time.perf_counter() - started


def written(folder: Path, base: dict[str, Any], **grid: Any) -> Path:
    file = folder / "sweep.toml"
    file.write_text(tomli_w.dumps({"base": base, "grid": _METHODS | grid}))
    return file


def speed_up(folder: Path, base: dict[str, Any], seeds: int) -> None:
    file = written(folder, base, seed=list(range(seeds)))
    serial = timed(folder, 1, "-c", _ONE_AFTER_ANOTHER, file)
    swept = timed(folder, 2, "-m", "fedsieve", "sweep", file, "--out", "swept")
    print(
        f"{_CELLS * seeds} runs: {serial:.0f} s on one core, {swept:.0f} s on two, "
        f"{serial / swept:.2f}x as fast",
        flush=True,
    )


def many_runs(folder: Path, base: dict[str, Any], runs: int) -> None:
    """Each cell is run once, and its results are copied to all its seeds and settings."""
    real = {
        (run.settings["defense"], run.settings["attack"]): run.folder
        for run in sweep(written(folder, base), folder / "swept", progress=False).runs
    }
    shares = [0.1, 0.15, 0.2, 0.25, 0.3]
    seeds = list(range(max(1, runs // (_CELLS * len(shares)))))
    file, out = written(folder, base, malicious=shares, seed=seeds), folder / "many"
    copies = sweep(file, out, dry_run=True, progress=False).runs
    for run in copies:
        origin = real[run.settings["defense"], run.settings["attack"]]
        shutil.copytree(origin, run.folder)
        config = json.loads((origin / "config.json").read_text())
        (run.folder / "config.json").write_text(json.dumps(config | {"settings": run.settings}))
    sweep(file, out, progress=False)  # only lists them

    for name, command in (
        ("dry run, all left", ("sweep", file, "--out", "empty", "--dry-run")),
        ("dry run, all finished", ("sweep", file, "--out", out, "--dry-run")),
        ("report", ("report", out)),
    ):
        seconds = timed(folder, 2, "-m", "fedsieve", *command)
        print(f"{len(copies):,} runs, {name}: {seconds:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6, help="for each of 16 cells on digits")
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--runs", type=int, default=2000, help="for the dry run and the report")
    options = parser.parse_args()
    base = {"rounds": options.rounds, "clients": 20}
    with tempfile.TemporaryDirectory() as folder:
        if options.seeds:
            speed_up(Path(folder), base, options.seeds)
        if options.runs:
            many_runs(Path(folder), base, options.runs)


if __name__ == "__main__":
    main()
