"""Each defense against an attack that its own paper says it stops. Finished runs are reused."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks.runs import Settings, run_all

FEDERATION: Settings = {
    "dataset": "mnist",
    "model": "mlp",
    "partition": "dirichlet",
    "train-size": 12_000,
    "clients": 20,
    "malicious": 0.2,
    "local-steps": 8,
    "rounds": 30,
    "evaluate-every": 1000,  # only the last five rounds are tested, which changes no result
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

_COLUMNS = {
    "accuracy_last_5": "Accuracy",
    "attack_success_rate_last_5": "Attack success",
    "false_positive_rate": "Honest rejected",
    "false_negative_rate": "Attackers missed",
}


def table(common: Settings, data_dir: Path, out: Path) -> Iterator[str]:
    rows = [
        (label, {**common, **settings, "defense": defense, "defense-options": options})
        for label, (settings, defenses) in TRIALS.items()
        for defense, options in {"oracle": "", "fedavg": "", **defenses}.items()
    ]
    yield f"| Attack | Defense | {' | '.join(_COLUMNS.values())} |"
    yield "|---" * (2 + len(_COLUMNS)) + "|"
    summaries = run_all([settings for _, settings in rows], data_dir, out)
    for (label, settings), run in zip(rows, summaries, strict=True):
        cells = ("" if run[key] is None else f"{run[key]:.3f}" for key in _COLUMNS)
        first = label if settings["defense"] == "oracle" else ""
        yield f"| {first} | `{settings['defense']}` | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds MNIST")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--seed", type=int, default=0, help="the trials were chosen on 100")
    options = parser.parse_args()
    for line in table({**FEDERATION, "seed": options.seed}, options.data_dir, options.out):
        print(line, flush=True)


if __name__ == "__main__":
    main()
