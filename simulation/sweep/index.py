"""sweep.json, the list of the runs that count in a sweep's folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from run_config import RunConfig, SettingsError
from simulation.sweep.identity import bearing, digest
from simulation.sweep.job import Job
from simulation.sweep.sources import Sources

FORMAT_VERSION = 1


class _Versioned(BaseModel):
    format_version: int


class Index(_Versioned):
    command: list[str] = []
    runs: dict[str, dict[str, Any]]
    # For each run, a hash of where its code and data lie, and one of what they held.
    sources: dict[str, tuple[str, str]] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = path.read_bytes()
            version = _Versioned.model_validate_json(content).format_version
            if version == FORMAT_VERSION:
                return cls.model_validate_json(content)
        except FileNotFoundError:
            return cls(format_version=FORMAT_VERSION, runs={})
        except OSError, ValidationError:
            raise SettingsError(
                f"{path} is damaged or unreadable. Delete it, and sweep each of the folder's "
                "files again; no finished run is redone."
            ) from None
        raise SettingsError(
            f"{path} has format {version}, and this fedsieve knows {FORMAT_VERSION}. "
            "Upgrade it, or set --out to another folder."
        )

    def with_jobs(self, jobs: Sequence[Job], command: Sequence[str]) -> Index:
        """Runs of older code or data go, so that no report averages them with the new ones."""
        asked = {job.id: job.config.described() for job in jobs}
        sources = {job.id: (digest(Sources.of(job.config)), job.fingerprint) for job in jobs}
        present, fresh = dict(sources.values()), {digest(bearing(each)) for each in asked.values()}
        stale = {id for id, (at, held) in self.sources.items() if present.get(at, held) != held}
        usual = RunConfig().described()  # a setting may be younger than a listed run
        kept = {
            id: settings
            for id, settings in self.runs.items()
            if id not in stale and digest(bearing(usual | settings)) not in fresh
        }
        return Index(
            format_version=FORMAT_VERSION,
            command=list(command),
            runs=kept | asked,
            sources={id: self.sources[id] for id in kept if id in self.sources} | sources,
        )
