"""Write tables and figures for a run, a sweep or an audit log."""

from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path

from run_config import SettingsError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        type=Path,
        nargs="+",
        metavar="DIR",
        help="a run, a sweep, a folder of runs, or an audit log",
    )
    parser.add_argument("--out", type=Path, help="the folder to write in; by default the first DIR")
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="keep the runs with this setting; repeat a key to allow several values",
    )
    parser.add_argument(
        "--metric",
        action="append",
        default=[],
        help="what to draw against each swept setting; by default accuracy, attack_success_rate "
        "and detection_accuracy",
    )
    parser.add_argument("--all", action="store_true", help="leave nothing out of a large report")


def execute(
    paths: list[Path], out: Path | None, where: list[str], metric: list[str], all: bool
) -> None:
    values = defaultdict(list)
    for pair in where:
        key, equals, value = pair.partition("=")
        if not equals:
            raise SettingsError(f"Write --where as KEY=VALUE, such as dataset=mnist, not {pair!r}.")
        values[key.strip()].append(value.strip())

    from simulation.report.public import report

    print(f"Report: {report(*paths, out=out, where=values, metrics=metric, everything=all)}")
