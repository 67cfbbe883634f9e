"""Each site's record, read back from an audit log."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from strategies.operations.audit import FORMAT_VERSION
from strategies.operations.findings import Outcome


class Entry(BaseModel):
    event: Literal["verdict"]
    time: str
    run: str
    round: int
    phase: str
    node_id: int
    site: str
    decision: Outcome
    enforced: bool
    reason: str
    evidence: dict[str, float]


@dataclass
class Records:
    sites: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    damaged_lines: int = 0


def read_records(path: Path, skip: int = 0) -> Records:
    """A round that was played again after a crash counts once, as it was played last.

    The first `skip` bytes are passed over, with the rest of the line in which they end.
    """
    records, latest = Records(), {}
    for entry in _entries(path, skip):
        if entry is None:
            records.damaged_lines += 1
        else:
            latest[entry.run, entry.round, entry.phase, entry.node_id] = entry
    if not latest:
        raise ValueError(
            f"{path} holds no verdicts. "
            "Give the file that audit_log= names, or a run's audit.jsonl."
        )
    names = {entry.node_id: entry.site for entry in latest.values()}  # a node may be named late
    for entry in latest.values():
        records.sites[names[entry.node_id]].append(entry)
    return records


def _entries(path: Path, skip: int) -> Iterator[Entry | None]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise ValueError(f"The audit log cannot be read: {error}.") from None
    with file:
        if skip:
            file.seek(skip)
            file.readline()
        for line in filter(bytes.strip, file):
            try:
                event = json.loads(line)
                newer = event["format_version"] > FORMAT_VERSION
                if not newer and event["event"] == "verdict":
                    yield Entry.model_validate(event)
            except ValueError, KeyError, TypeError:
                yield None
            else:
                if newer:
                    raise ValueError(f"{path} was written by a newer fedsieve. Upgrade to read it.")
