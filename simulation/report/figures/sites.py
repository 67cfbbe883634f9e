"""One run of an audit log: the decisions about each site, and the evidence behind them."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from simulation.report.document import Figure
from simulation.report.figures import drawing
from simulation.report.figures.drawing import COLOURS, MARKERS, add_legend, drawn
from simulation.report.figures.verdicts import heatmap, plottable, score_panel

_OUTCOMES = {
    "accepted": drawing.PALE,
    "rejected": drawing.VERMILLION,
    "invalid": drawing.BLACK,
    "absent": "#A0A0A0",
    "skipped": "#F0E442",
    "admitted": drawing.SKY,
    "excluded": "#332288",
}
_PLOTTED = {"score": "The defense's score", "norm": "The update's norm"}


def decisions(entries: pd.DataFrame, sites: Sequence[str], when: str) -> Figure:
    cells = entries.rename(columns={"site": "who", "decision": "kind"})
    present = set(entries["site"])
    rows = [site for site in sites if site in present]
    return heatmap(f"Decisions{when}", "What became of each reply.", cells, rows, _OUTCOMES)


def evidence_by_round(
    entries: pd.DataFrame, evidence: pd.DataFrame, suspects: Sequence[str], when: str
) -> Iterator[Figure]:
    panels = {
        name: scores
        for key, name in _PLOTTED.items()
        if key in evidence and len(scores := plottable(entries.assign(score=evidence[key])))
    }
    marked = suspects[: len(COLOURS)]
    names = ["the other sites" if marked else "all sites", *marked]
    styles: list[dict[str, Any]] = [{"color": drawing.GREY, "linestyle": "--"}]
    styles += ({"color": COLOURS[n], "marker": MARKERS[n]} for n in range(len(marked)))

    def draw(canvas: Canvas) -> None:
        canvas.set_size_inches(0.4 + 4.2 * len(panels), 2.6)
        for number, (name, scores) in enumerate(panels.items(), start=1):
            parts = [scores[~scores["site"].isin(marked)]]
            parts += [scores[scores["site"] == site] for site in marked]
            groups = [group for group in zip(names, parts, styles, strict=True) if len(group[1])]
            score_panel(canvas.add_subplot(1, len(panels), number), name, groups)
        add_legend(canvas, [Line2D([], [], **style) for style in styles], names)

    if panels:
        caption = "The sites refused most, beside the median and range of the others."
        yield drawn(f"Evidence{when}", caption, draw)
