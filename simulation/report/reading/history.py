"""What happened in each round: a run's metrics and verdicts, or a deployment's audit log."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ValidationError

from run_config import explained
from simulation.report.reading.runs import Run
from strategies.operations.findings import Outcome
from strategies.operations.records import read_records


class _Round(BaseModel, extra="allow"):
    round: int
    accuracy: float | None
    attack_success_rate: float | None


class _Verdict(BaseModel):
    round: int
    node_id: int
    accepted: bool
    decision: Outcome
    score: float | None
    malicious: bool


def rounds(run: Run) -> list[dict[str, Any]]:
    return [row.model_dump() for row in _rows(run.folder / "rounds.jsonl", _Round)]


def verdicts(run: Run) -> pd.DataFrame:
    rows = (tuple(vars(row).values()) for row in _rows(run.folder / "verdicts.jsonl", _Verdict))
    return pd.DataFrame(rows, columns=list(_Verdict.model_fields)).astype({"score": float})


def audited(log: Path, most_bytes: float) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """An audit log's verdicts in order of time, their evidence, and how many lines are damaged."""
    with explained():
        records = read_records(log, skip=int(max(0, log.stat().st_size - most_bytes)))
    columns = ["site", "run", "time", "round", "phase", "decision", "enforced", "reason"]
    entries = pd.DataFrame(
        (
            (site, *(getattr(entry, column) for column in columns[1:]), entry.evidence)
            for site, entries in records.sites.items()
            for entry in entries
        ),
        columns=[*columns, "evidence"],
    ).sort_values(["time", "round"], ignore_index=True)
    return entries[columns], pd.DataFrame(entries["evidence"].tolist()), records.damaged_lines


def _rows[Row: BaseModel](path: Path, kind: type[Row]) -> Iterator[Row]:
    """A run may have been stopped in the middle of a line, or copied without this file."""
    with suppress(OSError), path.open("rb") as file:
        for line in file:
            try:
                yield kind.model_validate_json(line)
            except ValidationError:
                continue
