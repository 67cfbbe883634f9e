"""An audit log as `fedsieve audit` prints it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table

from run_config.spreadsheet import natural_order
from strategies.operations.findings import OUTCOMES, is_cut, is_setback
from strategies.operations.records import Entry, Records, read_records
from strategies.options import unknown


def show_records(path: Path, site: str | None) -> None:
    """Print a line for each site, or every round of one site."""
    records = read_records(path)
    console = Console(markup=False, emoji=False, highlight=False, width=1000)  # never wraps
    if site is None:
        console.print(_overview(records))
        for name, entries in _in_order(records):
            if setbacks := [each for each in entries if is_setback(each.decision, each.evidence)]:
                console.print(_printable(f"{name}, latest: {_line(setbacks[-1])}"))
    else:
        for entry in _of_site(records, site):
            evidence = ", ".join(f"{key} {value:.4g}" for key, value in entry.evidence.items())
            console.print(
                _printable(f"{entry.time} {_line(entry)}" + (f" [{evidence}]" if evidence else ""))
            )
    if records.damaged_lines:
        console.print(f"Damaged lines skipped: {records.damaged_lines}")


def _in_order(records: Records) -> list[tuple[str, list[Entry]]]:
    return [(name, records.sites[name]) for name in sorted(records.sites, key=natural_order)]


def _overview(records: Records) -> Table:
    table = Table(
        "site", "rounds", *OUTCOMES, "cut", box=None, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for name, entries in _in_order(records):
        counts = Counter(each.decision for each in entries if each.phase == "train")
        cut = sum(is_cut(each.evidence) for each in entries)
        figures = (counts.total(), *(counts[each] for each in OUTCOMES), cut)
        table.add_row(_printable(name), *map(str, figures))
    return table


def _of_site(records: Records, site: str) -> Sequence[Entry]:
    for name, entries in records.sites.items():
        if site.casefold() in (name.casefold(), str(entries[-1].node_id)):
            return entries
    raise unknown("site", site, map(_printable, records.sites))


def _line(entry: Entry) -> str:
    phase = "" if entry.phase == "train" else " (evaluation)"
    cut = " but cut" if is_cut(entry.evidence) else ""
    spared = is_setback(entry.decision, entry.evidence) and not entry.enforced
    watched = " (watch mode, not enforced)" if spared else ""
    return f"round {entry.round}{phase} {entry.decision}{cut}{watched}: {entry.reason}"


def _printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)
