"""Runs many configs as one sweep, which skips those that have finished."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from run_config import RunConfig
from server_app.results import SUMMARY
from simulation.sweep.cluster import Cluster
from simulation.sweep.driver import complete
from simulation.sweep.folder import SweepFolder
from simulation.sweep.job import Planner

Settings = dict[str, Any]


def run_all(configs: Iterable[Settings], data_dir: Path, out: Path) -> Iterator[Settings]:
    """Each config's summary, in order, with its "folder"."""
    planner, folder = Planner(), SweepFolder(out)
    jobs = [
        planner.job(
            RunConfig.of({**settings, "data-dir": data_dir}),
            " ".join(f"{key}={value}" for key, value in settings.items()),
        )
        for settings in configs
    ]
    complete(list({job.id: job for job in jobs}.values()), folder, Cluster(), sys.orig_argv)
    for path in map(folder.of, jobs):
        yield {**json.loads((path / SUMMARY).read_text()), "folder": path}
