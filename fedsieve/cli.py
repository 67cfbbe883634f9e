"""The `fedsieve` command. Each subcommand imports what it needs, so `--help` is quick."""

import argparse
import json
import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args, get_origin

from run_config import VERSION, RunConfig, RunError, SettingsError, explained, unknown

_COMMANDS = ("run", "list", "audit", "demo", "flwr")


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] == ["flwr"]:
        _flwr(arguments)
    try:
        if arguments and arguments[0] not in _COMMANDS and not arguments[0].startswith("-"):
            raise unknown("command", arguments[0], _COMMANDS)
        options, strays = _parser().parse_known_args(arguments)
        if strays:
            flags = [f"--{key}".replace("_", "-") for key in vars(options) if key != "command"]
            raise unknown("argument", strays[0].partition("=")[0], flags)
        settings = vars(options)
        settings.pop("command")(**settings)
    except SettingsError as error:
        print(f"fedsieve: {error}", file=sys.stderr)
        sys.exit(2)
    except RunError as error:
        print(f"fedsieve: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        print("fedsieve: interrupted", file=sys.stderr)
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fedsieve", description="Poisoning defenses for Flower.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="simulate one federation", allow_abbrev=False)
    run.set_defaults(command=_run)
    run.add_argument(
        "--engine",
        default="local",
        metavar="local|ray",
        help="In this process, or on Ray. Default: local.",
    )
    for key, field in zip(RunConfig.keys(), RunConfig.model_fields.values(), strict=True):
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        switch = field.annotation is bool
        default = "" if field.default in (None, {}) else f" Default: {field.default}."
        run.add_argument(
            f"--{key}",
            action="append" if key.endswith("-options") else "store",
            nargs="?" if switch else None,
            const="true" if switch else None,
            metavar="true|false" if switch else "|".join(choices) or "X",
            help=f"{field.description}{default}",
        )

    names = commands.add_parser("list", help="name the defenses, attacks, data sets and models")
    names.set_defaults(command=_list)
    names.add_argument("--json", action="store_true", help="print JSON")

    audit = commands.add_parser("audit", help="print each site's record from an audit log")
    audit.set_defaults(command=_audit)
    audit.add_argument("log", type=Path, help="the audit log, or a run's folder")
    audit.add_argument("--site", help="print every round of this site")

    commands.add_parser("demo", help="show one attack undefended and defended").set_defaults(
        command=_demo
    )
    commands.add_parser(
        "flwr", help="run a flwr command with Flower's telemetry and Ray's probes off"
    )
    return parser


def _run(engine: str, **flags: str | list[str] | None) -> None:
    config = RunConfig.of(
        {key: ",".join(value) if isinstance(value, list) else value for key, value in flags.items()}
    )

    from server_app.console import log_to_console
    from simulation.runner import run

    log_to_console()
    run(config, engine)


def _list(**flags: bool) -> None:
    from simulation.catalogue import NAMES

    lines = (f"{kind}: {', '.join(names)}" for kind, names in NAMES.items())
    print(json.dumps(NAMES, indent=2) if flags["json"] else "\n".join(lines))


def _audit(log: Path, site: str | None) -> None:
    from strategies.operations.records import show_records

    with explained():
        show_records(log / "audit.jsonl" if log.is_dir() else log, site)


def _demo() -> None:
    from simulation.demo import demo

    demo()


def _flwr(command: list[str]) -> None:
    from simulation.silence import silent_environment

    # flwr starts its SuperLink by name, and the environment need not be activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    os.execvpe("flwr", command, {**os.environ, **silent_environment(), "PATH": path})
