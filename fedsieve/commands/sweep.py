"""Do every run of a sweep file, or those that its folder still lacks."""

from argparse import ArgumentParser
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE.toml", help="A [base] table of settings and a [grid] table of lists.")
    add("--out", metavar="DIR", help="The folder for the results.")
    add("--dry-run", action="store_true", help="Check the file and list the runs that are left.")
    add("--data-dir", metavar="DIR", help="In place of the file's data-dir.")
    add("--device", metavar="cpu|cuda", help="In place of the file's device.")
    add("--ray-address", metavar="HOST:PORT", help="A running Ray cluster. Default: this machine.")
    add("--cpus-per-run", type=float, metavar="N", help="Default: the run's threads.")
    add("--gpus-per-run", type=float, metavar="N", help="0.25 puts four on a GPU. Default: 1.")


def execute(**flags: Any) -> None:
    from simulation.public import sweep

    folder = sweep(**flags).folder
    if not flags["dry_run"]:
        print(f"Results: {folder}")
