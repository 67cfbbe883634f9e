"""Finds the runs in a folder: one run, a sweep, or any tree of them."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from run_config import RunConfig, SettingsError
from simulation.report.reading.documents import (
    Config,
    Failure,
    Settings,
    Summary,
    Sweep,
    Unreadable,
    read,
)
from simulation.report.reading.runs import Run


def find_runs(folders: Iterable[Path]) -> list[Run]:
    folders = list(folders)
    root = Path(os.path.commonpath(folders))
    runs = list({run.folder: run for folder in folders for run in _below(folder, root)}.values())
    if runs and all(run.status == "unreadable" for run in runs):
        raise SettingsError(runs[0].error)
    return runs


def _below(top: Path, root: Path) -> Iterator[Run]:
    seen = set()
    for place, children, files in os.walk(top, followlinks=True):
        folder = Path(place)
        children[:] = sorted(each for each in children if not each.startswith("."))
        if (real := folder.resolve()) in seen:
            children.clear()
        elif "sweep.json" in files:
            children.clear()  # it may hold superseded runs
            yield from _listed(folder, root)
        elif marks := {"config.json", "rounds.jsonl", "summary.json"}.intersection(files):
            run = _lone(folder, root)
            if run.settings or len(marks) > 1:  # other programs write a config.json too
                yield run
        seen.add(real)


def _listed(folder: Path, root: Path) -> Iterator[Run]:
    try:
        sweep = read(folder / "sweep.json", Sweep)
    except Unreadable as error:
        raise SettingsError(str(error)) from None
    for id, settings in sweep.runs.items():
        name = str(folder.relative_to(root) / id)
        run = Run(name, folder / "runs" / id, "missing", _whole(settings))
        run.sweep_command = sweep.command
        yield _with_outcome(run)


def _lone(folder: Path, root: Path) -> Run:
    name = folder.name if folder == root else str(folder.relative_to(root))
    try:
        config = read(folder / "config.json", Config)
    except Unreadable as error:
        return Run(name, folder, "unreadable", {}, error=str(error))
    run = Run(name, folder, "unfinished", _whole(config.settings))
    run.version = config.versions.get("fedsieve")
    return _with_outcome(run)


def _with_outcome(run: Run) -> Run:
    try:
        if (summary := run.folder / "summary.json").exists():
            run.summary, run.status = _completed(read(summary, Summary).model_dump()), "finished"
        elif (failure := run.folder / "error.json").exists():
            run.error, run.status = read(failure, Failure).error, "failed"
    except Unreadable as error:
        run.error, run.status = str(error), "unreadable"
    return run


def _completed(summary: dict[str, Any]) -> dict[str, Any]:
    """Add the figures that follow from the stored ones."""
    for key, opposite in (
        ("true_positive_rate", "false_negative_rate"),
        ("true_negative_rate", "false_positive_rate"),
    ):
        if summary[key] is None and summary[opposite] is not None:
            summary[key] = 1 - summary[opposite]
    classes = (each for each in summary["class_accuracy"] or () if each is not None)
    return summary | {"worst_class_accuracy": min(classes, default=None)}


def _whole(settings: Settings) -> dict[str, Any]:
    """A setting that is younger than a run had its default there."""
    return defaults() | settings.model_dump(by_alias=True)


@cache
def defaults() -> dict[str, Any]:
    return RunConfig().described()
