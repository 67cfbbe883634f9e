"""Results folders with chosen figures, and what a report makes of them."""

import csv
import json
from pathlib import Path

from run_config import RunConfig

RELEASED = Path(__file__).parent.parent / "released"


def store(path, **content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"format_version": 1, **content}))


def store_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def cell(defense, attack, *outcomes, **settings):
    """A run for each seed: an accuracy, a summary, an error's text, or None for a missing run."""
    return [
        ({"defense": defense, "attack": attack, "seed": seed, **settings}, outcome)
        for seed, outcome in enumerate(outcomes)
    ]


def sweep(folder, *cells):
    runs = {}
    for number, (settings, outcome) in enumerate(run for each in cells for run in each):
        runs[f"r{number}"] = RunConfig.of(settings).described()
        _store_outcome(folder / "runs" / f"r{number}", outcome)
    command = ["fedsieve", "sweep", "my grid.toml", "--out", str(folder)]
    store(folder / "sweep.json", command=command, runs=runs)
    return folder


def lone_run(folder, outcome, **settings):
    store(folder / "config.json", settings=RunConfig.of(settings).described())
    _store_outcome(folder, outcome)
    return folder


def _store_outcome(folder, outcome):
    if isinstance(outcome, str):
        store(folder / "error.json", error=outcome)
    elif outcome is not None:
        figures = outcome if isinstance(outcome, dict) else {"accuracy_last_5": outcome}
        store(folder / "summary.json", accuracy=0.01, seconds=1.0, **figures)


def audit_entry(site, round, decision="accepted", reason="fine", run="a", **fields):
    return {
        "format_version": 1,
        "time": f"2026-01-01T00:{round:02}:00+00:00",
        "run": run,
        "round": round,
        "event": "verdict",
        "phase": "train",
        "node_id": 2**63 + sum(site.encode()),
        "site": site,
        "decision": decision,
        "enforced": True,
        "evidence": {"score": 1.0, "norm": 1.0},
        "reason": reason,
    } | fields


def rows(folder, name):
    with (folder / "report" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def shown(folder, name):
    """A Markdown table as {row: {column: text}}."""
    lines = (folder / "report" / f"{name}.md").read_text().splitlines()
    header, _, *body = (line[2:-2].split(" | ") for line in lines if line.startswith("|"))
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in body}


def files(folder):
    return {path.name for path in (folder / "report").iterdir()}
