"""Each site's record, read back from an audit log."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from rich.console import Console
from rich.table import Table

from strategies.operations.audit import FORMAT_VERSION
from strategies.operations.findings import OUTCOMES, Outcome
from strategies.options import unknown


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


def read_records(path: Path) -> Records:
    """A round that was played again after a crash counts once, as it was played last."""
    records, latest = Records(), {}
    for entry in _entries(path):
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


def _entries(path: Path) -> Iterator[Entry | None]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise ValueError(f"The audit log cannot be read: {error}.") from None
    with file:
        for line in filter(bytes.strip, file):
            try:
                event = json.loads(line)
                newer = event["format_version"] > FORMAT_VERSION
                if not newer and event["event"] == "verdict":
                    yield Entry.model_validate(event)
            except (ValueError, KeyError, TypeError):
                yield None
            else:
                if newer:
                    raise ValueError(f"{path} was written by a newer fedsieve. Upgrade to read it.")


def show_records(path: Path, site: str | None) -> None:
    """Print a line for each site, or every round of one site."""
    records = read_records(path)
    console = Console(markup=False, emoji=False, highlight=False, width=1000)  # never wraps
    if site is None:
        console.print(_overview(records))
        for name, entries in sorted(records.sites.items()):
            if setbacks := [each for each in entries if each.decision != "accepted"]:
                console.print(_printable(f"{name}, latest: {_line(setbacks[-1])}"))
    else:
        for entry in _of_site(records, site):
            evidence = ", ".join(f"{key} {value:.4g}" for key, value in entry.evidence.items())
            console.print(
                _printable(f"{entry.time} {_line(entry)}" + (f" [{evidence}]" if evidence else ""))
            )
    if records.damaged_lines:
        console.print(f"Damaged lines skipped: {records.damaged_lines}")


def _overview(records: Records) -> Table:
    table = Table("site", "rounds", *OUTCOMES, box=None, pad_edge=False, padding=(0, 1, 0, 0))
    for name, entries in sorted(records.sites.items()):
        counts = Counter(each.decision for each in entries if each.phase == "train")
        table.add_row(
            _printable(name), str(counts.total()), *(str(counts[each]) for each in OUTCOMES)
        )
    return table


def _of_site(records: Records, site: str) -> Sequence[Entry]:
    for name, entries in records.sites.items():
        if site.casefold() in (name.casefold(), str(entries[-1].node_id)):
            return entries
    raise unknown("site", site, map(_printable, records.sites))


def _line(entry: Entry) -> str:
    phase = "" if entry.phase == "train" else " (evaluation)"
    watched = (
        "" if entry.enforced or entry.decision == "accepted" else " (watch mode, not enforced)"
    )
    return f"round {entry.round}{phase} {entry.decision}{watched}: {entry.reason}"


def _printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)
