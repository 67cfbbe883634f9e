"""Runs many configs, one to a core, and skips those that have finished."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from run_config import RunConfig
from server_app.console import log_to_console
from simulation.runner import run

Settings = dict[str, Any]


def run_all(configs: Iterable[Settings], data_dir: Path, out: Path) -> Iterator[Settings]:
    """Each config's summary, in order."""
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        yield from pool.map(partial(summary_of, data_dir=data_dir, out=out), configs)


def summary_of(settings: Settings, data_dir: Path, out: Path) -> Settings:
    resolved = RunConfig.of(settings).model_dump_json()
    folder = out / hashlib.sha256(resolved.encode()).hexdigest()[:16]
    if not (folder / "summary.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        log_to_console(progress=False)
        run(RunConfig.of({**settings, "data-dir": data_dir, "out": folder}))
    return {**json.loads((folder / "summary.json").read_text()), "folder": folder}
