"""Each defense against an attack that its own paper says it stops, as in docs/results.md."""

from benchmarks.result_tables import ACCURACY, ERRORS, SUCCESS, Table, main
from benchmarks.runs import Settings

FEDERATION: Settings = {
    "dataset": "mnist",
    "model": "mlp",
    "partition": "dirichlet",
    "train-size": 12_000,
    "clients": 20,
    "malicious": 0.2,
    "local-steps": 8,
    "rounds": 30,
}
_BOOSTED = {"attack": "scaling", "attack-strength": 5}

# Each trial's settings, and the defenses whose papers claim that attack, with their options.
TRIALS: dict[str, tuple[Settings, dict[str, str]]] = {
    "`noise`, normal": (
        {"attack": "noise", "attack-options": "distribution=normal,strength=2"},
        dict.fromkeys(("krum", "multi-krum", "bulyan", "geomedian"), ""),
    ),
    "`label-flip`": ({"attack": "label-flip"}, dict.fromkeys(("median", "trimmed-mean"), "")),
    "`sign-flip`": ({"attack": "sign-flip"}, {"nnm": ""}),
    "`min-max`, 40% attackers": ({"attack": "min-max", "malicious": 0.4}, {"dnc": ""}),
    "`lie`, strength 5": ({"attack": "lie", "attack-strength": 5}, {"dnc": ""}),
    "`mpaf`": ({"attack": "mpaf"}, {"foolsgold": ""}),
    "`trim`": ({"attack": "trim"}, dict.fromkeys(("fltrust", "fldetector", "fedredefense"), "")),
    "`scaling` x5": (_BOOSTED, dict.fromkeys(("flame", "deepsight", "freqfed", "alignins"), "")),
    "`scaling` x20, one attacker in every fifth round": (
        {"attack": "scaling", "malicious": 0.05, "attack-every": 5, "attack-start": 2},
        {"norm-clip": ""},
    ),
    "`scaling` x1 from round 11, two epochs": (
        {"attack": "scaling", "attack-strength": 1, "attack-start": 11, "local-steps": 38},
        {"backdoor-indicator": "start=11"},
    ),
}

_ROWS = [
    (
        (label if defense == "oracle" else "", f"`{defense}`"),
        FEDERATION | settings | {"defense": defense, "defense-options": options},
    )
    for label, (settings, defenses) in TRIALS.items()
    for defense, options in {"oracle": "", "fedavg": "", **defenses}.items()
]
TABLES = {"baselines": Table(("Attack", "Defense"), _ROWS, [ACCURACY, SUCCESS, *ERRORS])}

if __name__ == "__main__":
    main(TABLES, __doc__)
