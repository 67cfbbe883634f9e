"""What `fedsieve` exports of reports."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from run_config import SettingsError, lookup
from simulation.report.content.rerun import Rerun
from simulation.report.content.results import results
from simulation.report.content.sites import Audit
from simulation.report.document import UNLIMITED, Document, Limits
from simulation.report.metrics import METRICS
from simulation.report.output import FILES, write
from simulation.report.reading.folders import find_runs
from simulation.report.reading.frames import by_round, by_run
from simulation.report.selection import selected

__all__ = ["load_results", "report"]

Location = str | os.PathLike[str]

_SWEPT_METRICS = ("accuracy", "attack_success_rate", "detection_accuracy")


def load_results(path: Location, *others: Location, rounds: bool = False) -> pd.DataFrame:
    """The runs in these folders, one in each row: `run`, `status`, settings, options and metrics.

    With `rounds=True`, each row is one round of a run instead.
    """
    paths = _existing([path, *others])
    runs = find_runs(paths)
    if not runs:
        raise _no_runs(paths[0])
    return by_round(runs) if rounds else by_run(runs)


def report(
    path: Location,
    *others: Location,
    out: Location | None = None,
    where: Mapping[str, Any] | None = None,
    metrics: Sequence[str] = (),
    everything: bool = False,
) -> Path:
    """Write report.html and the folder report/ for runs, sweeps or an audit log; return the page.

    `out` is the folder to write in, by default the first one given. `where` keeps the runs whose
    settings have a value, or one of a list. `metrics` are drawn against each swept setting.
    `everything` lifts the limits that keep a large report small.
    """
    paths = _existing([path, *others])
    first, limits = paths[0], UNLIMITED if everything else Limits()
    folder = Path(out).expanduser().resolve() if out else first if first.is_dir() else first.parent
    names = [metrics] if isinstance(metrics, str) else metrics or _SWEPT_METRICS
    wanted = [lookup("metric", name.removesuffix("_last_5"), METRICS) for name in names]

    if not (runs := find_runs(paths)):
        if others or where:
            raise _no_runs(first)
        audit = _audit(_log(first), limits)
        return write(Document(first.name, audit.facts, audit.warnings, audit.sections()), folder)

    chosen = selected(runs, where or {})
    document = results(
        first.name, chosen, list(dict.fromkeys(wanted)), limits, Rerun(folder / FILES)
    )
    if len(chosen) < len(runs):
        document.warnings.append(f"--where keeps {len(chosen):,} of {len(runs):,} runs.")
    log = chosen[0].folder / "audit.jsonl"
    if len(chosen) == 1 and chosen[0].settings.get("sites") and chosen[0].finished and log.exists():
        audit = _audit(log, limits)  # of a deployment, whose sites have names
        document.warnings += audit.warnings
        document.sections += audit.sections()
    return write(document, folder)


def _existing(locations: Iterable[Location]) -> list[Path]:
    paths = [Path(each).expanduser().resolve() for each in locations]
    for path in paths:
        if not path.exists():
            raise SettingsError(f"{path} does not exist. Give the folder that --out named.")
    return paths


def _log(path: Path) -> Path:
    if path.is_file():
        return path
    logs = list(path.glob("audit.jsonl")) or sorted(path.glob("*.jsonl"))
    if len(logs) > 1:
        raise SettingsError(f"{path} holds {len(logs)} logs. Name one, such as {logs[0]}.")
    if not logs:
        raise _no_runs(path)
    return logs[0]


def _audit(log: Path, limits: Limits) -> Audit:
    return Audit(log, limits, shlex.join(["fedsieve", "report", str(log)]))


def _no_runs(path: Path) -> SettingsError:
    return SettingsError(
        f"{path} holds no runs. Give the folder of a run or a sweep, or a folder above some."
    )
