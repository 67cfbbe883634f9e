"""The `fedsieve` command. Each subcommand imports what it needs, so `--help` is quick."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence

from fedsieve.commands import audit, demo, flwr, listing, report, run, sweep
from run_config import VERSION, RunError, SettingsError, unknown

_COMMANDS = {
    "run": run,
    "sweep": sweep,
    "report": report,
    "list": listing,
    "audit": audit,
    "demo": demo,
    "flwr": flwr,
}


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(_skip_last_collection)
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] == ["flwr"]:
        flwr.execute(arguments)  # its flags are Flower's to read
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
    except BrokenPipeError:  # as after `| head`; the flush at the exit would raise it again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        print("fedsieve: interrupted", file=sys.stderr)
        sys.exit(130)


def _skip_last_collection() -> None:
    """Collecting torch's objects takes a second. But Triton reports its own as leaks if left."""
    if "triton" not in sys.modules:
        gc.freeze()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fedsieve", description="Poisoning defenses for Flower.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        command.set_defaults(command=module.execute)
        module.add_arguments(command)
    return parser
