"""Show one attack undefended and defended."""

from argparse import ArgumentParser


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def execute() -> None:
    from simulation.demo import demo

    demo()
