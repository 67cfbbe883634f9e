"""Does the runs that a folder still lacks."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing

from run_config import RunError
from simulation.sweep.cluster import Cluster
from simulation.sweep.folder import ERROR, SweepFolder
from simulation.sweep.job import Job
from simulation.sweep.progress import Progress


def to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def tally(total: int, left: int) -> str:
    return f"{total} run{'s' * (total != 1)}: {total - left} finished, {left} to do"


def complete(
    jobs: Sequence[Job],
    folder: SweepFolder,
    cluster: Cluster,
    command: Sequence[str],
    source: bytes | None = None,
    say: Callable[[str], None] = to_stderr,
) -> None:
    """`command` and `source`, the sweep file, are kept for whoever repeats the sweep."""
    with folder.claimed(say):
        folder.enlist(jobs, command, source)
        left = [job for job in jobs if not folder.has_finished(job)]
        say(tally(len(jobs), len(left)))
        if not left:
            return
        # A worker holds one data set at a time, and a table can be read after its first seed.
        left.sort(key=lambda job: (job.config.dataset, job.config.seed))
        progress, failed = Progress(len(jobs), len(left)), 0
        with closing(cluster.outcomes(left, say)) as outcomes:
            for job, outcome, room in outcomes:
                if outcome.error is None:
                    try:
                        folder.store(job, outcome.files)
                    except ValueError as error:
                        outcome = outcome._replace(error=str(error))
                if outcome.error is not None:
                    folder.store_error(job, outcome.error)
                    failed += 1
                say(progress.line(job, outcome, room))
    if failed:
        raise RunError(
            f"{failed} of {len(jobs)} runs failed. Each one's {ERROR} under {folder.path / 'runs'} "
            "says why. The same command tries them again."
        )
