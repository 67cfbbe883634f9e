"""Name the defenses, attacks, data sets and models, with each method's options and source."""

from argparse import ArgumentParser


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="a defense or attack, or file.py:Name, in full")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--markdown", action="store_true", help="print the catalogue page")


def execute(name: str | None, json: bool, markdown: bool) -> None:
    from simulation import listing

    print((listing.as_json if json else listing.as_markdown if markdown else listing.as_text)(name))
