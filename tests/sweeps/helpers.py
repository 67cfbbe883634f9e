import json
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from simulation.sweep.plan import Plan

ROOT = Path(__file__).parents[2]


def plan(text, folder=Path(), **flags):
    return Plan(tomllib.loads(text), folder, flags)


def labels(text):
    return [job.label for job in plan(text).jobs]


def listed(out):
    return json.loads((out / "sweep.json").read_text())["runs"]


def finished(out):
    """When each finished run was written."""
    return {each.parent.name: each.stat().st_mtime_ns for each in out.glob("runs/*/summary.json")}


@contextmanager
def sweeping(file, out, *flags):
    """A driver in a process group of its own, whose output is added to `log` beside the file."""
    command = [sys.executable, "-m", "fedsieve", "sweep", file, "--out", out, *flags]
    with (file.parent / "log").open("a") as log:
        driver = psutil.Popen(
            command,
            cwd=ROOT,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            # A shell's background job ignores Ctrl-C, and its children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield driver
    finally:
        if driver.poll() is None:
            driver.kill()


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def alive(processes):
    found = []
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            if each.is_running() and each.status() != psutil.STATUS_ZOMBIE:
                found.append(each)
    return found


def title(process):
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


def end(processes):
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            each.kill()
