"""Name the defenses, attacks, data sets and models."""

import json
from argparse import ArgumentParser


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(**flags: bool) -> None:
    from simulation.catalogue import NAMES

    lines = (f"{kind}: {', '.join(names)}" for kind, names in NAMES.items())
    print(json.dumps(NAMES, indent=2) if flags["json"] else "\n".join(lines))
