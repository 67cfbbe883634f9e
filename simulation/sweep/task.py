"""One run of a sweep, as a Ray worker does it."""

import os
import socket
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from run_config import VERSION, RunConfig, RunError, SettingsError
from server_app.console import log_to_console
from simulation.runner import run
from simulation.sweep.sources import Sources


class Driver(NamedTuple):
    """What a worker takes over from the process that started the sweep."""

    working_folder: str
    import_path: Sequence[str] = ()
    home: str | None = None  # on one machine, where Ray was started in another


class Outcome(NamedTuple):
    files: dict[str, bytes]
    error: str | None = None
    seconds: float = 0.0


def perform(config: RunConfig, fingerprint: str, driver: Driver) -> Outcome:
    start = time.perf_counter()
    try:
        with suppress(OSError):  # another node need not have it
            os.chdir(driver.working_folder)
        if driver.home:
            os.environ["HOME"] = driver.home
        # A file's neighbours come first, since they are what its identity stands for.
        beside = map(str, Sources.of(config).folders())
        sys.path[:] = dict.fromkeys([*beside, *sys.path, *driver.import_path])
        log_to_console(progress=False)
        with TemporaryDirectory(prefix="fedsieve-") as scratch:
            config = config.model_copy(update={"out": Path(scratch)})
            _require_same_sources(config, fingerprint)
            run(config)
            _require_same_sources(config, fingerprint)
            results = (each for each in Path(scratch).glob("[!.]*") if each.is_file())
            files = {each.name: each.read_bytes() for each in results}
        return Outcome(files, None, time.perf_counter() - start)
    except (SettingsError, RunError) as error:
        return Outcome({}, str(error))
    except Exception, SystemExit:
        return Outcome({}, traceback.format_exc())


def _require_same_sources(config: RunConfig, fingerprint: str) -> None:
    """A result must come from the code and data that its identity stands for."""
    sources = Sources.of(config)
    if sources.fingerprint() != fingerprint:
        own = "".join(f", {each}" for each in (*sources.code(), *sources.paths))
        raise RunError(
            f"On {socket.gethostname()}, one of these is not as the driver had it when the sweep "
            f"began: fedsieve {VERSION}{own}. Make them the same, then run the same command."
        )
