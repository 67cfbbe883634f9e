"""Run a flwr command with Flower's telemetry and Ray's probes off."""

import os
import sysconfig
from argparse import ArgumentParser


def add_arguments(parser: ArgumentParser) -> None:
    """They are Flower's."""


def execute(command: list[str]) -> None:
    from simulation.silence import silent_environment

    # flwr starts its SuperLink by name, and the environment need not be activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    os.execvpe("flwr", command, {**os.environ, **silent_environment(), "PATH": path})
