"""Server time of both papers' defenses, the demo's time, and memory over a long run."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import psutil

from run_config import RunConfig
from server_app.console import log_to_console
from simulation.runner import run
from strategies.guard import Guard


def observe(**settings: Any) -> tuple[list[float], list[float]]:
    """For each round, the seconds spent validating and judging, and then the resident MB."""
    seconds, megabytes, screen = [], [], Guard.screen_training

    def timed(*arguments: Any) -> Any:
        started = time.perf_counter()
        shares = screen(*arguments)
        seconds.append(time.perf_counter() - started)
        megabytes.append(psutil.Process().memory_info().rss / 1e6)
        return shares

    with tempfile.TemporaryDirectory() as out, patch.object(Guard, "screen_training", timed):
        run(RunConfig.of({"out": out, "evaluate-every": 1000, **settings}))
    return seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds MNIST and FashionMNIST")
    data_dir = parser.parse_args().data_dir
    log_to_console(progress=False)

    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "fedsieve", "demo"], cwd=folder, check=True, capture_output=True
        )
        print(f"demo: {time.perf_counter() - started:.1f} s", flush=True)

    for name, synthesis in (("gan", None), ("safefl", 25)):
        clients = 100 if name == "gan" else 30
        seconds, megabytes = observe(
            profile=name,
            data_dir=data_dir,
            clients=clients,
            rounds=300,
            attack="sign-flip",
            malicious=0.2,
            local_steps=1,
        )
        if synthesis:
            print(f"{name}: {seconds[synthesis - 1]:.1f} s in the round of SynGen")
        print(f"{name}: {median(seconds[25:]):.2f} s a round, at most {max(seconds[25:]):.2f} s")
        print(
            f"{name}: {megabytes[29]:.0f} MB in round 30, {megabytes[-1]:.0f} MB in round 300",
            flush=True,
        )


if __name__ == "__main__":
    main()
