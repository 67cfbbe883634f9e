"""The tables of docs/attacks.md: each attack against plain FedAvg. Finished runs are reused."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from attacks.adversary import ATTACKS
from attacks.backdoors.backdoor import Backdoor
from benchmarks.runs import Settings, run_all

FEDERATION: Settings = {
    "dataset": "fashion-mnist",
    "model": "lenet5",
    "partition": "dirichlet",
    "local-steps": 8,
    "rounds": 60,
    "evaluate-every": 1000,  # only the last five rounds are tested, which changes no result
    "defense": "fedavg",
}
# Each attack runs with its defaults, unless other options stand here.
OPTIONS = {
    "scaling": ["strength=2"],
    "dba": ["strength=2"],
    "lie": ["", "strength=3"],
    "clean-label": ["", "bound=0.125"],
    "forged-buffers": [],  # LeNet-5 has none
}
WITH_BUFFERS: Settings = {"dataset": "digits", "model": "resnet20", "rounds": 15, "local-steps": 4}
WITH_EPOCHS: Settings = {"profile": "gan", "attack": "clean-label"}
FORGERIES = [("none", ""), ("forged-buffers", ""), ("forged-buffers", "statistic=variance")]


def tables(common: Settings, data_dir: Path, out: Path) -> Iterator[str]:
    untargeted, backdoors = [("none", "")], list[tuple[str, str]]()
    for name, kind in ATTACKS.items():
        rows = backdoors if issubclass(kind, Backdoor) else untargeted
        rows += [(name, options) for options in OPTIONS.get(name, [""])]
    # The oracle keeps the model clean, while the attackers still fit their triggers to it.
    wanted = [(*row, "fedavg") for row in untargeted]
    wanted += [(*row, defense) for row in backdoors for defense in ("fedavg", "oracle")]
    configs = [
        {**common, "attack": name, "attack-options": options, "defense": defense}
        for name, options, defense in wanted
    ]
    configs += [
        {**common, **WITH_BUFFERS, "attack": name, "attack-options": options}
        for name, options in FORGERIES
    ]
    long = {key: common[key] for key in ("device", "seed", "evaluate-every")} | WITH_EPOCHS
    configs += [{**long, "defense": defense} for defense in ("fedavg", "oracle")]
    summaries = run_all(configs, data_dir, out)

    yield "| Attack | Accuracy |\n|---|---|"
    for row in untargeted:
        run = next(summaries)
        yield f"| {_label(*row)} | {run['accuracy_last_5']:.3f} |"
    yield "\n| Backdoor | Accuracy | Success | On a clean model |\n|---|---|---|---|"
    for row in backdoors:
        run, clean = next(summaries), next(summaries)
        yield (
            f"| {_label(*row)} | {run['accuracy_last_5']:.3f} "
            f"| {run['attack_success_rate_last_5']:.3f} "
            f"| {clean['attack_success_rate_last_5']:.3f} |"
        )
    yield "\n| With BatchNorm | Accuracy |\n|---|---|"
    for row in FORGERIES:
        yield f"| {_label(*row)} | {next(summaries)['accuracy_last_5']:.3f} |"
    run, clean = (next(summaries)["attack_success_rate_last_5"] for _ in range(2))
    yield f"\nclean-label on the gan profile: {run:.3f}, and {clean:.3f} on a clean model"


def _label(name: str, options: str) -> str:
    return f"`{name}`, `{options}`" if options else f"`{name}`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds FashionMNIST")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0, help="the defaults were tuned on 100")
    options = parser.parse_args()
    common = {**FEDERATION, "device": options.device, "seed": options.seed}
    for line in tables(common, options.data_dir, options.out):
        print(line, flush=True)


if __name__ == "__main__":
    main()
