"""What is run: the set-ups, the attacks and the rivals."""

from typing import NamedTuple

from attacks.adversary import ATTACKS
from benchmarks.runs import Settings

_QUIET: dict[str, Settings] = {
    "trim on updates": {"attack": "trim", "attack-options": "on=updates"},
    "sign-flip x1": {"attack": "sign-flip", "attack-strength": 1},
    "dba x2": {"attack": "dba", "attack-strength": 2},
    "scaling x1, 10% poison": {
        "attack": "scaling",
        "attack-options": "strength=1,poison-fraction=0.1",
    },
    "scaling x2, every fifth round": {"attack": "scaling", "attack-strength": 2, "attack-every": 5},
    "scaling x2, one client in 16": {"attack": "scaling", "attack-strength": 2, "malicious": 0.06},
}
_WITHOUT_SEED: dict[str, Settings] = {
    f"{name}, seed unknown": {"attack": name, "attack-options": "knows-seed=false"}
    for name in ("evasive", "evasive-backdoor")
}
THREATS: dict[str, Settings] = (
    {name: {"attack": name} for name in ["none", *ATTACKS, "trim+dba", "scaling+dba"]}
    | _QUIET
    | _WITHOUT_SEED
)
_RIVALLED = ("adaptive", "evasive", "evasive-backdoor")
SEARCHES = (*_RIVALLED, *_WITHOUT_SEED)  # these are judged by harm alone
SAFEFL_FIVE = ("trim", "scaling", "dba", "trim+dba", "scaling+dba")
EIGHT = ("trim", "lie", "min-max", "sign-flip", "label-flip", "scaling", "backdoor", "pgd-backdoor")
CONTESTS = ("none", *EIGHT, *_RIVALLED)

RIVALS = {  # with their options
    "safefl-cl": "",
    "gan-mixed-2": "",
    "median": "",
    "multi-krum": "",
    "flame": "",
    "dnc": "",
    "nnm": "arc=true",
    "alignins": "",
}

ABLATED: dict[str, Settings] = {
    name: THREATS[name]
    for name in (
        *("trim", "lie", "label-flip", "pgd-backdoor", "a3fl", "hidden-push", "evasive"),
        *("sign-flip x1", "dba x2", "scaling x1, 10% poison"),
    )
} | {
    "next to nothing": {"attack": "sign-flip", "attack-strength": 1e-6},
    "sign-flip x1, sampled": {"attack": "sign-flip", "attack-strength": 1, "participation": 0.35},
    "pgd-backdoor, sampled": {"attack": "pgd-backdoor", "participation": 0.35},
    "min-sum, alone": {"attack": "min-sum", "malicious": 0.06},
    "scaling, 2% poison, alone": {
        "attack": "scaling",
        "attack-options": "poison-fraction=0.02",
        "malicious": 0.06,
    },
}
RARE_CLASS = 3
SKEWS: dict[str, Settings] = {
    "Dirichlet 0.1": {"partition": "dirichlet", "alpha": 0.1},
    "three classes a client": {"partition": "three-classes"},
    "five sites": {"clients": 5, "participation": 1},
    "one site with half": {"largest-share": 0.5},
    f"one site with class {RARE_CLASS}": {"specialist-class": RARE_CLASS},
}


class Profile(NamedTuple):
    settings: Settings
    seeds: tuple[int, ...]  # the rivals and the ablation have only the first
    contests: tuple[str, ...]  # the attacks that every rival meets
    skewed: bool = False  # whether the skews are run on it
    has_buffers: bool = False

    @property
    def threats(self) -> list[str]:
        return [name for name in THREATS if name != "forged-buffers" or self.has_buffers]

    def in_full(self) -> Profile:
        return self._replace(
            seeds=tuple(range(self.seeds[0], self.seeds[0] + 3)), contests=CONTESTS
        )


_SMALL: Settings = {
    "dataset": "mnist",
    "model": "mlp",
    "partition": "dirichlet",
    "train-size": 12_000,
    "clients": 20,
    "local-steps": 8,
    "rounds": 30,
}
_SAFEFL: Settings = {"profile": "safefl", "clients": 30, "rounds": 100}
PROFILES = {
    "small": Profile(_SMALL, (3, 4, 5), CONTESTS, skewed=True),
    "safefl": Profile(_SAFEFL, (7, 8, 9), ("pgd-backdoor",)),
    "gan": Profile({"profile": "gan"}, (12, 13, 14), ("pgd-backdoor",)),
    "silo": Profile({"profile": "silo"}, (7, 8), ("pgd-backdoor",), has_buffers=True),
}
