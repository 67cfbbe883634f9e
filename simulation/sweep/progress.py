"""One line for each run that ends, which reads the same in a terminal and in a log file."""

from simulation.sweep.job import Job
from simulation.sweep.task import Outcome


class Progress:
    def __init__(self, total: int, left: int) -> None:
        self._total, self._left = total, left
        self._timed, self._seconds = 0, 0.0

    def line(self, job: Job, outcome: Outcome, room: int) -> str:
        """`room` is how many runs the cluster does at a time."""
        self._left -= 1
        position = f"[{self._total - self._left:>{len(str(self._total))}}/{self._total}]"
        if outcome.error is not None:
            cause = outcome.error.strip().rpartition("\n")[2]
            return f"{position} FAILED {job.label} ({job.id}): {ascii(cause)[1:-1]}"
        self._timed += 1
        self._seconds += outcome.seconds
        line = f"{position} {job.label}: {duration(outcome.seconds)}"
        if not self._left:
            return line
        turns = max(1, self._left / max(1, room))
        return f"{line}; about {duration(turns * self._seconds / self._timed)} remaining"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"
