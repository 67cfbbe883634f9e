"""Hands runs to Ray, and takes their outcomes back as they finish."""

import os
import sys
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

from run_config import RunConfig, SettingsError
from simulation.ray_session import is_connected, ray_session
from simulation.sweep.job import Job
from simulation.sweep.task import Driver, Outcome, perform

_QUEUED = 1000  # tasks that Ray knows of at one time
_RETRIES = 3  # after a worker or its node has died


@dataclass(frozen=True)
class Cluster:
    address: str | None = None
    cpus_per_run: float | None = None
    gpus_per_run: float | None = None

    def check(self, jobs: Sequence[Job]) -> None:
        on_gpu = any(job.config.device != "cpu" for job in jobs)
        gpus = self.gpus_per_run if on_gpu else None
        for kind, amount in (("cpus", self.cpus_per_run), ("gpus", gpus)):
            if amount is not None and not (0.001 <= amount < 1 or amount in range(1, 10_000)):
                raise SettingsError(
                    f"--{kind}-per-run must be 1, 2, ... or a share of 1, not {amount:g}."
                )
        if self.gpus_per_run and not on_gpu:
            raise SettingsError("--gpus-per-run has no use on the CPU. Add --device cuda.")

    def outcomes(
        self, jobs: Sequence[Job], say: Callable[[str], None]
    ) -> Generator[tuple[Job, Outcome, int]]:
        """Each job as it ends, with the number of such runs that the cluster has room for."""
        # The workers of the caller's own Ray may hold the modules of an earlier sweep.
        own_workers = {"env_vars": {"FEDSIEVE_SWEEP": uuid4().hex}} if is_connected() else None
        with ray_session(self.address) as ray:
            for size in {tuple(self._needs(job.config).items()) for job in jobs}:
                self._require_room(ray, dict(size), say)
            # Without max_calls, Ray ends a worker after each task on a GPU.
            task = ray.remote(max_calls=0, max_retries=_RETRIES, runtime_env=own_workers)(perform)
            driver = Driver(os.getcwd(), sys.path, None if self.address else str(Path.home()))
            waiting = iter(jobs)
            running: dict[Any, Job] = {}
            try:
                while True:
                    for job in islice(waiting, _QUEUED - len(running)):
                        needs = self._needs(job.config)
                        sized = task.options(num_cpus=needs["CPU"], num_gpus=needs["GPU"])
                        running[sized.remote(job.config, job.fingerprint, driver)] = job
                    if not running:
                        return
                    (ended,), _ = ray.wait(list(running), fetch_local=False)
                    job = running.pop(ended)
                    yield job, _fetch(ray, ended), _room(ray, self._needs(job.config))
            finally:
                for each in running if own_workers else ():  # the caller's Ray goes on
                    ray.cancel(each, force=True)

    def _needs(self, config: RunConfig) -> dict[str, float]:
        gpus = 0 if config.device == "cpu" else self.gpus_per_run or 1
        return {"CPU": self.cpus_per_run or config.threads, "GPU": gpus}

    def _require_room(self, ray: Any, needs: dict[str, float], say: Callable[[str], None]) -> None:
        if _room(ray, needs):
            return
        wanted = f"{needs['CPU']:g} CPUs and {needs['GPU']:g} GPUs for a run"
        if self.address is None:
            raise SettingsError(
                f"This machine does not have {wanted}. Lower --cpus-per-run or --gpus-per-run, "
                "or set --device cpu."
            )
        say(f"No node has {wanted}. Waiting for one to join.")


def _room(ray: Any, needs: dict[str, float]) -> int:
    return sum(
        min(int(node["Resources"].get(kind, 0) / needs[kind]) for kind in needs if needs[kind])
        for node in ray.nodes()
        if node["Alive"]
    )


def _fetch(ray: Any, reference: Any) -> Outcome:
    try:
        return Outcome(*ray.get(reference))
    except ray.exceptions.WorkerCrashedError:
        return Outcome({}, f"Its worker died {1 + _RETRIES} times, by a crash or lack of memory.")
    except ray.exceptions.RayError as error:
        return Outcome({}, f"{type(error).__name__}: {error}")
