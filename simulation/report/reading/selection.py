"""Narrows a report to some of the runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from run_config import SettingsError, unknown
from simulation.report.document import some
from simulation.report.reading.runs import Run, spelled, typed


def selected(runs: Sequence[Run], where: Mapping[str, Any]) -> Sequence[Run]:
    keys = dict.fromkeys(key for run in runs for key in run.flat)
    for given, values in where.items():
        key = given.replace("_", "-")
        if key not in keys:
            raise unknown("setting", given, keys)
        wanted = [
            typed(each) for each in (values if isinstance(values, list | tuple) else [values])
        ]
        kept = [run for run in runs if run.settings and _matches(run.flat.get(key), wanted)]
        if not kept:
            present = some(spelled(run.flat.get(key)) for run in runs)
            raise SettingsError(f"No run is left with {key}={some(wanted)}. There is: {present}.")
        runs = kept
    return runs


def _matches(value: Any, wanted: list[Any]) -> bool:
    return typed(value) in wanted or spelled(value) in wanted
