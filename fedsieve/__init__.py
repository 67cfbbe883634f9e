"""Poisoning defenses for Flower: `strategy = defend(strategy, ...)`.

Names are imported on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fedsieve.shadowing import require_own

if TYPE_CHECKING:
    from strategies.public import *  # noqa: F403

__all__ = [  # noqa: F405
    "GanAuth",
    "Krum",
    "Mean",
    "Median",
    "MultiKrum",
    "NormClip",
    "SafeFL",
    "TrimmedMean",
    "Verdict",
    "check",
    "defend",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fedsieve' has no attribute {name!r}")
    require_own("strategies")
    return getattr(import_module("strategies.public"), name)
