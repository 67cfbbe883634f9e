"""A sweep's folder: the list of its runs, and each run's results or error."""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from run_config import RunError, SettingsError
from server_app.results import CONFIG, MODEL, ROUNDS, SUMMARY, VERDICTS
from simulation.sweep.index import FORMAT_VERSION, Index
from simulation.sweep.job import Job
from strategies.operations.files import write_whole

INDEX, COPY, ERROR = "sweep.json", "sweep.toml", "error.json"

_RESULT_NAME = re.compile(r"\w[\w-]*\.\w+")


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        if any(each.is_file() for each in (self.path, *self.path.parents)):
            raise SettingsError(f"{self.path} cannot be a folder, as a file is in the way.")
        if (self.path / CONFIG).exists():
            raise SettingsError(f"{self.path} holds a single run. Set --out to another folder.")
        Index.read(self.path / INDEX)

    def of(self, job: Job) -> Path:
        return self.path / "runs" / job.id

    def has_finished(self, job: Job) -> bool:
        try:
            return _is_summary((self.of(job) / SUMMARY).read_bytes())
        except OSError:
            return False

    def has_failed(self, job: Job) -> bool:
        return (self.of(job) / ERROR).exists()

    @contextmanager
    def claimed(self, say: Callable[[str], None]) -> Iterator[None]:
        """One sweep writes at a time. The system frees the lock when its holder dies."""
        lock = FileLock(self.path / ".lock")
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except Timeout:
                say(f"Another sweep is writing to {self.path}. Waiting for it to end.")
                lock.acquire(poll_interval=0.5)
        try:
            yield
        finally:
            lock.release()

    def enlist(self, jobs: Sequence[Job], command: Sequence[str], source: bytes | None) -> None:
        index = Index.read(self.path / INDEX).with_jobs(jobs, command)
        with self._writing():
            if source is not None:
                write_whole(self.path / COPY, source)
            write_whole(self.path / INDEX, _document(**index.model_dump()))

    def store(self, job: Job, files: Mapping[str, bytes]) -> None:
        """Keep what a worker sent. summary.json appears last, so it marks a whole folder."""
        try:
            files = {**files, CONFIG: self._checked_config(job, files)}
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"The worker sent results that are not whole: {error!r}") from None
        self._replace(job, {name: files[name] for name in sorted(files, key=SUMMARY.__eq__)})

    def store_error(self, job: Job, error: str) -> None:
        self._replace(job, {ERROR: _document(error=error)})

    def _checked_config(self, job: Job, files: Mapping[str, bytes]) -> bytes:
        """config.json, naming the run's folder here in place of the worker's scratch folder."""
        for name in (CONFIG, ROUNDS, VERDICTS, MODEL, SUMMARY, *files):
            if not _RESULT_NAME.fullmatch(name) or not isinstance(files[name], bytes):
                raise ValueError(name)
        if not _is_summary(files[SUMMARY]):
            raise ValueError(SUMMARY)
        config = json.loads(files[CONFIG])
        config["settings"]["out"] = str(self.of(job))
        return _document(**config)

    def _replace(self, job: Job, files: Mapping[str, bytes]) -> None:
        with self._writing():
            if self.of(job).exists():
                shutil.rmtree(self.of(job))
            self.of(job).mkdir(parents=True)
            for name, content in files.items():
                write_whole(self.of(job) / name, content)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f"Results cannot be written to {self.path}: {error.strerror or error}. Finished "
                "runs are kept. Free some space or grant access, then run the same command."
            ) from None


def _is_summary(content: bytes) -> bool:
    try:
        return "accuracy" in json.loads(content)
    except ValueError, TypeError:
        return False


def _document(**content: Any) -> bytes:
    return (json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2) + "\n").encode()
