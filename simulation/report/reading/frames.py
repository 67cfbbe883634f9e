"""Results as pandas DataFrames."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from simulation.report.reading.history import rounds
from simulation.report.reading.runs import Run


def by_run(runs: Sequence[Run]) -> pd.DataFrame:
    figures = dict.fromkeys(key for run in runs for key in run.summary)
    frame = pd.DataFrame(
        {"run": run.id, "status": run.status, **_settings(run)}
        | {key: run.summary.get(key) for key in figures}
        | {"error": run.error or None, "folder": str(run.folder)}
        for run in runs
    )
    return _numeric(frame, list(figures))


def by_round(runs: Sequence[Run]) -> pd.DataFrame:
    history = pd.DataFrame({"run": run.id, **row} for run in runs for row in rounds(run))
    if history.empty:
        history = pd.DataFrame(columns=["run", "round", "accuracy", "attack_success_rate"])
    about = pd.DataFrame({"run": run.id, "status": run.status, **_settings(run)} for run in runs)
    return about.merge(_numeric(history, list(history)), on="run", suffixes=("-setting", ""))


def _settings(run: Run) -> dict[str, Any]:
    return {key: value for key, value in run.flat.items() if key != "out"}


def _numeric(frame: pd.DataFrame, columns: list[Any]) -> pd.DataFrame:
    """A figure that applies to no run is still a column of numbers."""
    return frame.astype({key: float for key in columns if frame[key].isna().all()})
