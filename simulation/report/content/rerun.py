"""The commands that compute a table's runs afresh."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from simulation.report.reading.folders import defaults
from simulation.report.reading.runs import MAIN_SETTINGS, Run, leaves, spelled

# A profile's values are among the settings already, and the rest belongs to one folder.
_OMITTED = ("profile", "out", "resume")
_NAMED = (*MAIN_SETTINGS, "defense", "attack", "seed")  # some have defaults that follow the data
_OF_A_DEPLOYMENT = ("sites", "overrides")

_SCRIPT = """\
#!/bin/sh
# Repeats {count} runs in a new folder, or in the one that you name, and reports on them.
out=${{1:-$(mktemp -d rerun-XXXXXX)}}
{runs}
fedsieve report "$out"
"""


class Rerun:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def command(self, runs: Sequence[Run], name: str, files: dict[str, str]) -> str:
        """Several runs need a script, which is added to the files."""
        if len(runs) == 1:
            return run_command(runs[0])
        width = len(str(len(runs)))
        lines = (f'{run_command(run)} --out="$out/{n:0{width}}"' for n, run in enumerate(runs, 1))
        files[f"{name}.sh"] = _SCRIPT.format(count=len(runs), runs="\n".join(lines))
        return shlex.join(["sh", str(self._folder / f"{name}.sh")])


def run_command(run: Run) -> str:
    words = ["fedsieve", "run"]
    omitted = _OMITTED + (_OF_A_DEPLOYMENT if run.settings["sites"] else ())
    for key, value in run.settings.items():
        usual = value == defaults().get(key) and key not in _NAMED
        if usual or value is None or key in omitted:
            continue
        if isinstance(value, dict):
            options = ((path, each) for path, each in leaves(value) if each is not None)
            value = ",".join(f"{path}={spelled(each)}" for path, each in options)
        words.append(f"--{key}={spelled(value)}")
    return shlex.join(words)
