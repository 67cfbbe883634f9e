"""Refuses Flower's differential privacy wrappers, inside a defended strategy or around it."""

import inspect
import traceback
from collections.abc import Iterable


def refuse_privacy_wrappers(strategies: Iterable[object]) -> None:
    for strategy in strategies:
        if any(_is_privacy_wrapper(kind) for kind in type(strategy).__mro__):
            raise ValueError(
                f"{type(strategy).__name__} cannot be combined with defend(): its noise is sized "
                "for an average over all sampled clients, so dropping or reweighting replies "
                "would weaken the privacy guarantee. Use one of the two, or add the noise on the "
                "clients with Flower's LocalDpMod."
            )


def refuse_private_caller() -> None:
    """A wrapper around us never announces itself; it shows only in the call stack."""
    frames = traceback.walk_stack(inspect.currentframe())
    refuse_privacy_wrappers(
        frame.f_locals.get("self")
        for frame, _ in frames
        if frame.f_code.co_name.startswith("configure_")
    )


def _is_privacy_wrapper(kind: type) -> bool:
    return kind.__module__.startswith("flwr.") and kind.__name__.startswith(
        ("DifferentialPrivacy", "DPFedAvg")
    )
