"""Runs what is measured in a process of its own, so that nothing is imported or cached yet."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

Table = tuple[str, list[list[object]]]


def python(folder: Path, *arguments: object) -> float:
    """The seconds that Python takes with these arguments, from its start to its end."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{done.args} failed:\n{done.stderr}")
    return time.perf_counter() - started


def fedsieve(folder: Path, *arguments: object, **settings: object) -> float:
    flags = (f"--{key.replace('_', '-')}={value}" for key, value in settings.items())
    return python(folder, "-m", "fedsieve", *arguments, *flags)


def apart[Result](function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def rows_in(file: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, file.read_text().splitlines()))
