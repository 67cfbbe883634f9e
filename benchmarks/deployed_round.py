"""Seconds per round on real SuperNodes: a stock PyTorch app, the same app defended, and ours."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from deploy.loopback import ROOT, Deployment

SITES, ROUNDS = ["a", "b", "c"], 8


def example(folder: Path, *, defended: bool) -> Path:
    """The Message API example without its evaluation round, which our app does not have."""
    shutil.copytree(ROOT / "examples" / "message-api", folder)
    server = folder / "message_example" / "server_app.py"
    code = server.read_text().replace(
        "FedAvg()", f"FedAvg(fraction_evaluate=0, min_train_nodes={len(SITES)})"
    )
    if defended:
        # The warm-up ends within the run, so synthesis and scoring are in the figure.
        arguments = (
            "SafeFL(trajectory_length=4), model=model, example_input=torch.zeros(1, 64), "
            f'audit_log="{folder}/audit", checkpoint="{folder}/state"'
        )
        code = "import torch\n" + code.replace("import defend", "import SafeFL, defend").replace(
            "defend(strategy)", f"defend(strategy, {arguments})"
        )
    else:
        code = re.sub(r".*\bdefend\b.*\n", "", code)
    server.write_text(code)
    return folder


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Deployment(Path(scratch), SITES) as deployment:
        folder, seconds = Path(scratch), {}
        deployment.run(example(folder / "warm-up", defended=False), num_server_rounds=1)
        for name in ("stock", "defended"):
            output = deployment.run(
                example(folder / name, defended=name != "stock"), num_server_rounds=ROUNDS
            )
            (total,) = re.findall(r"Strategy execution finished in ([\d.]+)s", output)
            seconds[name] = float(total)
        out = folder / "ours"
        deployment.run(
            ROOT,
            sites=deployment.sites,
            out=out,
            rounds=ROUNDS,
            resume=True,
            defense_options="trajectory-length=4",
        )
        seconds["fedsieve's apps"] = json.loads((out / "summary.json").read_text())["seconds"]
    for name, total in seconds.items():
        print(f"{name}: {total / ROUNDS:.1f} s a round, {total / seconds['stock'] - 1:+.0%}")


if __name__ == "__main__":
    main()
