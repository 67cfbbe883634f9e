"""Keeps the Flower and Ray processes that we start from calling out."""

import os
from pathlib import Path

from run_config.cache import cache_folder

SWITCHES = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds Ray to loopback, on Linux too
}


def silent_environment() -> dict[str, str]:
    """The variables to set for a process that starts Flower or Ray.

    Whatever the switches say, Ray asks three cloud metadata addresses who hosts it, unless
    its home folder holds a cluster config. So it gets a home of its own.
    """
    cache = cache_folder()
    home = cache / "home"
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    flower_home = os.environ.get("FLWR_HOME") or str(Path.home() / ".flwr")
    return {
        **SWITCHES,
        "HOME": str(home),
        "XDG_CACHE_HOME": str(cache.parent),
        "FLWR_HOME": flower_home,
    }
