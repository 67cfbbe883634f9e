"""Panels of lines: one for each metric and attack, with a line for each defense."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product, zip_longest
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from simulation.report.document import Figure
from simulation.report.figures.drawing import (
    BLACK,
    COLOURS,
    GREY,
    MARKERS,
    add_legend,
    drawn,
    label,
)
from simulation.report.metrics import PERCENT, Metric

_COLUMNS = 4
_REFERENCES = {
    "oracle": {"color": BLACK, "linestyle": "--", "marker": "x", "zorder": 3},
    "fedavg": {"color": GREY, "linestyle": ":", "marker": "+", "zorder": 3},
}


class Point(NamedTuple):
    x: float
    mean: float | None
    margin: float | None


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    axis: str
    metrics: Sequence[Metric]
    attacks: Sequence[str]
    defenses: Sequence[str]
    points: Callable[[Metric, str, str], Sequence[Point]]  # of a metric, an attack and a defense
    places: Mapping[str, int]  # of each defense among those of the whole report
    ticks: Sequence[str] = ()  # for a swept setting, the values at 0, 1, 2...
    joined: bool = True
    name: str = ""

    @property
    def panels(self) -> int:
        return len(self.metrics) * len(self.attacks)

    def pages(self) -> Iterator[Chart]:
        """In parts small enough to read, each with the oracle and the undefended model."""
        references = [each for each in self.defenses if each in _REFERENCES]
        others = [each for each in dict.fromkeys(self.defenses) if each not in _REFERENCES]
        for defenses, attacks in product(
            _split(others, len(COLOURS)), _split(self.attacks, _COLUMNS)
        ):
            yield replace(self, attacks=attacks, defenses=[*references, *defenses])

    def figure(self) -> Figure | None:
        keys = product(self.metrics, self.attacks, self.defenses)
        lines = {
            key: np.array(points, dtype=float).T
            for key, points in ((key, self.points(*key)) for key in keys)
            if any(point.mean is not None for point in points)
        }
        if not lines:
            return None
        figure = drawn(self.title, self.caption, lambda canvas: self._draw(canvas, lines))
        return replace(figure, name=self.name)

    def _draw(self, canvas: Canvas, lines: dict[tuple[Metric, str, str], np.ndarray]) -> None:
        panels = list(dict.fromkeys(key[:2] for key in lines))
        down = ceil(len(panels) / _COLUMNS)
        across = ceil(len(panels) / down)
        canvas.set_size_inches(min(11, 0.6 + 3.6 * across), 0.3 + 2.2 * down)
        styles = {each: self._style(each) for each in dict.fromkeys(key[2] for key in lines)}
        for number, (metric, attack) in enumerate(panels, start=1):
            axes = canvas.add_subplot(down, across, number)
            for place, (defense, style) in enumerate(styles.items()):
                if (metric, attack, defense) in lines:
                    (x, mean, margin), scale = lines[metric, attack, defense], metric.unit.scale
                    aside = 0.04 * (place - (len(styles) - 1) / 2) if self.ticks else 0
                    step = max(1, len(x) // 7)  # lines that coincide get their markers in turn
                    beat = {} if self.ticks else {"markevery": (place * step // len(styles), step)}
                    self._line(axes, x + aside, mean * scale, margin * scale, style | beat)
            self._frame(axes, metric, attack)
        add_legend(canvas, [Line2D([], [], **style) for style in styles.values()], list(styles))

    def _style(self, defense: str) -> dict[str, Any]:
        """A defense looks the same in all figures. A colour that returns has another marker."""
        if reference := _REFERENCES.get(defense):
            return reference
        place = self.places[defense]
        turn, colour = divmod(place, len(COLOURS))
        return {"color": COLOURS[colour], "marker": MARKERS[(place + turn) % len(MARKERS)]}

    def _line(
        self, axes: Axes, x: np.ndarray, y: np.ndarray, margin: np.ndarray, style: dict[str, Any]
    ) -> None:
        if self.ticks:
            style = style if self.joined else style | {"linestyle": "none"}
            axes.errorbar(x, y, margin, elinewidth=0.8, **style)
        else:
            axes.plot(x, y, **style)
            if np.isfinite(margin).any():
                axes.fill_between(x, y - margin, y + margin, color=style["color"], alpha=0.12, lw=0)

    def _frame(self, axes: Axes, metric: Metric, attack: str) -> None:
        axes.set_title(label(attack), y=1)
        axes.set(xlabel=label(self.axis), ylabel=metric.heading)
        axes.grid(axis="y")
        if metric.unit is PERCENT:
            low, high = axes.get_ylim() if self.ticks else (0, 100)
            low, high = max(low - 2, 0), min(high + 2, 100)
            axes.set_ylim(low - 0.03 * (high - low), high + 0.03 * (high - low))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        if self.ticks:
            places = range(0, len(self.ticks), ceil(len(self.ticks) / 10))
            texts = [label(self.ticks[place], 16) for place in places]
            slant: dict[str, Any] = {"rotation": 35, "ha": "right"}
            axes.set_xticks(places, texts, **slant if sum(map(len, texts)) > 22 else {})
            axes.set_xlim(-0.4, len(self.ticks) - 0.6)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def within(budget: float, charts: Sequence[Chart]) -> tuple[list[list[Figure]], int]:
    """Each chart's figures, drawn in turns until the panels run out, and how many are left."""
    figures: list[list[Figure]] = [[] for _ in charts]
    queues = ([(n, page) for page in chart.pages()] for n, chart in enumerate(charts))
    left = 0
    for number, page in filter(None, chain.from_iterable(zip_longest(*queues))):
        if budget <= 0:
            left += 1
        elif figure := page.figure():
            figures[number].append(figure)
            budget -= page.panels
    return figures, left


def places_of(defenses: Sequence[str]) -> dict[str, int]:
    """The references come last, since they have looks of their own."""
    return {each: n for n, each in enumerate(sorted(defenses, key=_REFERENCES.__contains__))}


def _split(items: Sequence[str], most: int) -> list[Sequence[str]]:
    return [items[start : start + most] for start in range(0, len(items) or 1, most)]
