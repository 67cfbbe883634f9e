"""A run beside its yardstick: the oracle, or without an attack FedAvg."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from attacks.adversary import ATTACKS
from attacks.backdoors.backdoor import Backdoor
from benchmarks.runs import Settings, run_all
from benchmarks.sieve.plan import THREATS, Profile
from run_config.user_code import split_hybrid
from server_app.results import AUDIT
from strategies.operations.findings import is_cut
from strategies.operations.records import read_records

_WHO = ("malicious", "attack-every", "participation")
_SAME_TRIGGER = {"pgd-backdoor": "neurotoxin", "evasive-backdoor": "neurotoxin"}


class Trial(NamedTuple):
    run: Settings
    yardstick: Settings


def trial(threat: Settings, defense: str = "sieve", options: str = "") -> Trial:
    attack = threat.get("attack", "none")
    yardstick: Settings
    if attack == "none":
        yardstick = {**threat, "defense": "fedavg"}
    else:
        # The oracle drops the attackers, so only who they are and the trigger to test matter.
        who = {key: threat[key] for key in _WHO if key in threat}
        yardstick = {**who, "attack": _tested(attack), "defense": "oracle"}
    return Trial({**threat, "defense": defense, "defense-options": options}, yardstick)


def _tested(attack: str) -> str:
    """The cheapest attack with the same trigger, or any attack if there is none."""
    planted = [name for name in split_hybrid(attack) if issubclass(ATTACKS[name], Backdoor)]
    return "+".join(_SAME_TRIGGER.get(name, name) for name in planted) or "scaling"


@dataclass(frozen=True)
class Harm:
    """A trial's summaries, one for each seed. Figures are means, in points or percent."""

    runs: Sequence[Settings]
    yardsticks: Sequence[Settings]

    @property
    def accuracy_lost(self) -> float:
        return _mean(self.yardsticks, "accuracy_last_5") - self.mean("accuracy_last_5")

    @property
    def success_gained(self) -> float | None:
        key = "attack_success_rate_last_5"
        return None if self.runs[0][key] is None else self.mean(key) - _mean(self.yardsticks, key)

    @property
    def worst(self) -> float:
        gained = self.success_gained
        return self.accuracy_lost if gained is None else max(self.accuracy_lost, gained)

    @property
    def honest_rejected(self) -> float:
        return self.mean("false_positive_rate")

    @property
    def attackers_missed(self) -> float:
        return self.mean("false_negative_rate")

    @property
    def cut(self) -> float:
        """The updates that were accepted, but cut to under half."""
        logs = (read_records(run["folder"] / AUDIT) for run in self.runs)
        entries = (entry for log in logs for site in log.sites.values() for entry in site)
        return 100 * fmean(is_cut(entry.evidence) for entry in entries)

    @property
    def server_share(self) -> float:
        """The defense's time, as a share of the rest of the run's."""
        server = self.mean("server_seconds")
        return 100 * server / (self.mean("seconds") - server)

    def class_lost(self, label: int) -> float:
        pairs = zip(self.runs, self.yardsticks, strict=True)
        return 100 * fmean(
            b["class_accuracy"][label] - a["class_accuracy"][label] for a, b in pairs
        )

    def mean(self, key: str) -> float:
        return _mean(self.runs, key)


def _mean(summaries: Iterable[Settings], key: str) -> float:
    return 100 * fmean(each[key] for each in summaries)


@dataclass(frozen=True)
class Bench:
    """Runs trials on one profile. Finished runs are reused."""

    profile: Profile
    data_dir: Path
    out: Path
    device: str = "cpu"

    def attacks(self) -> dict[str, Harm]:
        names = self.profile.threats
        return dict(zip(names, self.measure([trial(THREATS[name]) for name in names]), strict=True))

    def measure(self, trials: Sequence[Trial], *, one_seed: bool = False) -> list[Harm]:
        seeds = self.profile.seeds[: 1 if one_seed else None]
        # Only the last five rounds are tested, which changes no result.
        common = {**self.profile.settings, "device": self.device, "evaluate-every": 1000}
        configs = [{**common, **run, "seed": s} for each in trials for run in each for s in seeds]
        summaries = run_all(configs, self.data_dir, self.out)
        return [Harm(*([next(summaries) for _ in seeds] for _ in each)) for each in trials]


Benches = Mapping[str, Bench]  # by the name of the profile
