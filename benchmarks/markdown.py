"""The benchmarks' tables as Markdown."""

from collections.abc import Iterable, Sequence

Row = Sequence[object]


def table(rows: Iterable[Row]) -> str:
    """The first row is the header."""
    header, *body = rows
    first, *rest = (f"| {' | '.join(map(str, row))} |\n" for row in (header, *body))
    return "".join([first, "|---" * len(header), "|\n", *rest])
