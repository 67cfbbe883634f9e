"""A run that has been checked and given its identity."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

from attacks.adversary import Adversary
from run_config import RunConfig, SettingsError
from server_app.defenses import defense_for
from server_app.roster import checked_sites
from simulation.sweep.identity import identify
from simulation.sweep.sources import Sources


@dataclass(frozen=True)
class Job:
    id: str
    config: RunConfig
    fingerprint: str
    label: str


class Planner:
    """Checks configs without their data. It reads each of the user's files once."""

    def __init__(self) -> None:
        self._modules: dict[str, Path] = {}
        self._fingerprint = cache(self._read)

    def job(self, config: RunConfig, label: str) -> Job:
        adversary = Adversary(config)
        defense = defense_for(config, adversary)
        fingerprint = self._fingerprint(Sources.of(config))
        if config.overrides and config.partition != "natural":  # where the data names the sites
            checked_sites((f"client {i}" for i in range(config.clients)), config)
        attacks = [team.attack for team in adversary.teams]
        return Job(identify(config, defense, attacks, fingerprint), config, fingerprint, label)

    def _read(self, sources: Sources) -> str:
        fingerprint = sources.fingerprint()
        named = {each.rpartition(":")[0] for each in sources.references}
        for file, folder in product(sources.code(), sources.folders()):
            if file.is_relative_to(folder) and str(file) not in named:
                module = folder / file.relative_to(folder).parts[0]
                if (rival := self._modules.setdefault(module.name, module)) != module:
                    raise SettingsError(
                        f"A worker can import only one of {rival} and {module}. Rename one."
                    )
        return fingerprint
