"""A report's parts, before they take any format."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from math import inf

from simulation.report.estimates import Estimate
from simulation.report.wording import clipped, printable, slug

Entry = Estimate | str | int | float | None


@dataclass(frozen=True)
class Limits:
    """What keeps a report of thousands of runs small and quick."""

    setups: float = 24
    cells: float = 5000  # of one table; linked options can make a vast and nearly empty one
    panels: float = 24  # of curves, and again of swept settings
    swept_tables: float = 24
    close_ups: float = 6
    verdict_bytes: float = 200e6  # read for the close-ups, and from the end of an audit log
    sites: float = 50
    rows: float = 200


UNLIMITED = Limits(*[inf] * len(fields(Limits)))
MORE = "Choose them with --where KEY=VALUE, or get everything with --all."


@dataclass
class Table:
    title: str
    caption: str
    header: list[str]
    rows: Sequence[Sequence[Entry]]
    labels: int = 1  # the columns that name a row
    references: int = 0  # the rows that the others are read against
    most: float = inf  # rows, in all formats but CSV
    folded: bool = False
    command: str = ""
    name: str = ""  # of its files

    @property
    def shown(self) -> Sequence[Sequence[Entry]]:
        return first(self.most, self.rows)

    @property
    def legend(self) -> str:
        if len(self.rows) <= self.most:
            return self.caption
        return (
            f"{self.caption} The first {self.most:.0f} of {len(self.rows):,} rows; the CSV has all."
        )


@dataclass
class Figure:
    title: str
    caption: str
    svg: bytes
    pdf: bytes
    name: str = ""


@dataclass
class Section:
    title: str
    name: str  # begins the names of its files
    notes: list[str] = field(default_factory=list)
    parts: list[Table | Figure] = field(default_factory=list)
    folded: bool = False
    files: dict[str, str] = field(default_factory=dict)


@dataclass
class Document:
    title: str
    facts: list[str]
    warnings: list[str]
    sections: list[Section]
    files: dict[str, str] = field(default_factory=dict)
    commands: list[str] = field(default_factory=list)  # of its sweeps

    def name_parts(self) -> None:
        """Give each table and figure a file name of its own."""
        taken: Counter[str] = Counter()
        for section in self.sections:
            for part in section.parts:
                stem = slug(f"{section.name} {part.name or part.title}")
                taken[stem] += 1
                part.name = f"{stem}--{taken[stem]}" if taken[stem] > 1 else stem


def first[Item](most: float, items: Sequence[Item]) -> Sequence[Item]:
    return items[: int(min(most, len(items)))]


def shown(entry: Entry) -> str:
    if entry is None:
        return ""
    if isinstance(entry, float):
        return f"{entry:,.0f}" if 1e3 <= abs(entry) < 1e9 else f"{entry:.4g}"
    return clipped(printable(str(entry)), 400)
