"""Single runs from near: verdicts by client and round, scores, and pictures."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas

from simulation.report.content.rerun import Rerun
from simulation.report.document import MORE, Figure, Limits, Section, Table, counted
from simulation.report.estimates import joined
from simulation.report.factors import (
    NO_ATTACK,
    is_attack,
    is_defense,
    is_reference,
    only,
)
from simulation.report.figures import drawing
from simulation.report.figures.drawing import add_legend, drawn
from simulation.report.figures.pictures import pictures
from simulation.report.figures.verdicts import heatmap, plottable, score_panel
from simulation.report.grid import Grid
from simulation.report.reading.history import verdicts
from simulation.report.reading.runs import Run
from strategies.operations.findings import UNJUDGED

_KINDS = {
    "honest, accepted": drawing.PALE,
    "honest, rejected": drawing.ORANGE,
    "attacker, rejected": drawing.BLUE,
    "attacker, accepted": drawing.BLACK,
    "not judged": "#B0B0B0",
}
_SYNTHESIZERS = ("sieve", "safefl", "gan")  # they have scores to show


def close_ups(grid: Grid, limits: Limits, rerun: Rerun) -> Iterator[Section]:
    shown, read = 0, 0
    candidates = _candidates(grid)
    for run in _varied(candidates):
        if shown >= limits.close_ups or read >= limits.verdict_bytes:
            break
        shown, read = shown + 1, read + (run.folder / "verdicts.jsonl").stat().st_size
        section = _close_up(grid, run, f"run-{shown}", limits, rerun)
        section.folded = shown > 2
        yield section
    if shown < len(candidates):
        note = (
            f"{shown} of {counted(len(candidates), 'cell')} have a close-up, each of its lowest "
            f"seed. {MORE}"
        )
        yield Section("Other runs", "other-runs", [note])


def _candidates(grid: Grid) -> list[Run]:
    recorded = (
        [run for run in cell if (run.folder / "verdicts.jsonl").is_file()]
        for cell in grid.cells.values()
    )
    return [min(cell, key=lambda run: not run.finished) for cell in recorded if cell]


def _varied(runs: list[Run]) -> Iterator[Run]:
    """Filters under attack come first, and then the defenses and attacks that were shown least."""
    seen: Counter[object] = Counter()
    methods = {run: (only(run.factors, is_defense), only(run.factors, is_attack)) for run in runs}

    def dullness(run: Run) -> tuple[int, ...]:
        defense, attack = methods[run]
        blind = run.summary.get("detection_accuracy") is None
        plain = not run.settings["defense"].startswith(_SYNTHESIZERS)
        return is_reference(defense), attack == NO_ATTACK, blind, seen[defense], plain, seen[attack]

    while methods:
        yield (run := min(methods, key=dullness))
        seen.update(methods.pop(run))


def _close_up(grid: Grid, run: Run, name: str, limits: Limits, rerun: Rerun) -> Section:
    factors = grid.factors_of(run)
    defense, attack = (grid.labels[only(factors, each)] for each in (is_defense, is_attack))
    about = filter(None, (grid.title(factors), f"seed {run.seed}"))
    section = Section(f"Close-up: {defense}, {attack} ({', '.join(about)})", name)
    section.notes.append(f"Run {joined(run.id, str(run.settings['name'] or ''))}: {run.status}.")
    if run.settings["watch"]:
        section.notes.append("Watch mode: the verdicts were recorded, and not enforced.")
    if not (frame := verdicts(run)).empty:
        section.parts.append(_verdicts(frame))
        if not (scores := plottable(frame)).empty:
            section.parts.append(_scores(scores, loss=defense.startswith("safefl")))
        section.parts.append(_clients(frame, limits, rerun.command([run], name, section.files)))
    try:
        section.parts += filter(None, [pictures(run.folder / "pictures.safetensors")])
    except ValueError as error:
        section.notes.append(str(error))
    section.parts.sort(key=lambda part: isinstance(part, Table))
    return section


def _verdicts(frame: pd.DataFrame) -> Figure:
    attackers = (
        frame.groupby("node_id")["malicious"].any().sort_values(ascending=False, kind="stable")
    )
    names = {node: f"{'attacker' if bad else 'client'} {node}" for node, bad in attackers.items()}
    kind = np.select(
        [frame["decision"].isin(UNJUDGED), frame["malicious"]],
        [4, 2 + frame["accepted"]],
        1 - frame["accepted"],
    )
    cells = frame.assign(
        who=frame["node_id"].map(names), kind=pd.Categorical.from_codes(kind, pd.Index(_KINDS))
    )
    caption = (
        "Attackers are at the top, and count as honest in a round in which they do not attack. "
        "Orange and black are the defense's mistakes."
    )
    return heatmap("Verdicts", caption, cells, list(names.values()), _KINDS)


def _scores(scores: pd.DataFrame, *, loss: bool) -> Figure:
    name = "Loss on the synthetic data" if loss else "The defense's score"
    groups = [
        ("honest", scores[~scores["malicious"]], {"color": drawing.BLUE, "marker": "o"}),
        ("malicious", scores[scores["malicious"]], {"color": drawing.VERMILLION, "marker": "^"}),
    ]

    def draw(canvas: Canvas) -> None:
        canvas.set_size_inches(4.6, 2.4)
        axes = canvas.add_subplot()
        score_panel(axes, name, [group for group in groups if len(group[1])])
        add_legend(canvas, *axes.get_legend_handles_labels())

    caption = "The median of the honest and of the malicious clients, and the range of each."
    return drawn(name, caption, draw)


def _clients(frame: pd.DataFrame, limits: Limits, command: str) -> Table:
    judged = frame[~frame["decision"].isin(UNJUDGED)]
    counts = judged.assign(rejected=~judged["accepted"], rounds=1).groupby("node_id")
    totals = counts[["rounds", "malicious", "rejected"]].sum()
    return Table(
        "Clients",
        "An honest client that is often rejected has little say in the model.",
        ["Client", "Rounds judged", "Rounds attacking", "Rounds rejected", "Rejected (%)"],
        [(*row, 100 * row[3] / row[1]) for row in totals.itertuples(name=None)],
        most=limits.rows,
        folded=True,
        command=command,
    )
