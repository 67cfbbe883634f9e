"""The typed settings of a run, its presets and its seeding."""

from run_config.errors import AttackError, RunError, SettingsError, explained, lookup, unknown
from run_config.profiles import PROFILES
from run_config.seeding import random_stream
from run_config.settings import RunConfig

VERSION = "0.1.0"

__all__ = [
    "PROFILES",
    "VERSION",
    "AttackError",
    "RunConfig",
    "RunError",
    "SettingsError",
    "explained",
    "lookup",
    "random_stream",
    "unknown",
]
