"""Starts Ray on this machine without its calling out, or joins a cluster that was asked for."""

import logging
import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from run_config import RunError, SettingsError
from simulation.silence import silent_environment


def is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def require_ray() -> None:
    if find_spec("ray") is None:
        raise SettingsError(
            "This needs Ray, which installs on Python 3.14 but on none newer. "
            'Under 3.14, run: pip install "flwr[simulation]".'
        )


@contextmanager
def ray_session(address: str | None = None, **options: Any) -> Iterator[Any]:
    """Ray's module, connected. A Ray that the caller has started is used, and left running."""
    require_ray()
    import ray

    if is_connected():
        if address:
            raise SettingsError("Ray is connected already. Leave out ray_address, or shut it down.")
        yield ray
        return
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():  # Ray takes SIGTERM over
            undo.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        undo.callback(ray.shutdown)
        options |= {"logging_level": logging.ERROR}
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Ray's tips
            if address is None:
                _start(ray, options)
            else:
                _join(ray, address, options)
        yield ray


def _start(ray: Any, options: dict[str, Any]) -> None:
    from joblib import cpu_count
    from ray._private import ray_constants
    from ray.job_config import JobConfig

    try:
        # Ray read its loopback switch when it was imported.
        with (
            patch.dict(os.environ, silent_environment(), PYTHONPATH=os.pathsep.join(sys.path)),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
            # Or workers look in the working folder first, where a user's attacks.py hides ours.
            patch.object(JobConfig, "_runtime_env_has_working_dir", return_value=True),
        ):
            # Unlike Ray's own count of CPUs, joblib's heeds taskset and Slurm.
            ray.init("local", num_cpus=cpu_count(), include_dashboard=False, **options)
    except OSError as error:
        raise RunError(
            f"Ray cannot start: {error}. Free some space, or set RAY_TMPDIR to another folder."
        ) from None


def _join(ray: Any, address: str, options: dict[str, Any]) -> None:
    try:
        if address != "auto":  # Ray would keep trying a wrong address for many minutes
            place = urlsplit(address if "://" in address else f"//{address}")
            if not place.hostname or not place.port:
                raise ValueError("it needs a host and a port")
            socket.create_connection((place.hostname, place.port), timeout=10).close()
        with patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"):
            ray.init(address, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise SettingsError(
            f"No Ray cluster can be joined at {address!r}: {error}. Set --ray-address to the "
            "HOST:PORT that `ray start --head` printed, on one of the cluster's nodes."
        ) from None
