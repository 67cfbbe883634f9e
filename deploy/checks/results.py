"""Runs in a container after the default run, and checks what the run left."""

import json
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file


def ran_over_grpc(out: Path) -> None:
    log = (out / "superlink.log").read_text()
    assert "Starting Fleet API (gRPC-rere)" in log and "[Fleet.PushMessages]" in log
    planned = json.loads((out / "config.json").read_text())["settings"]["rounds"]
    replies = [row["replies"] for row in _rows(out / "rounds.jsonl")]
    assert replies == [7] * planned, replies
    print(f"ok: seven sites answered in each of {planned} rounds, over gRPC")


def attackers_were_rejected(out: Path) -> None:
    verdicts = _rows(out / "verdicts.jsonl")
    attackers = {each["node_id"] for each in verdicts if each["malicious"]}
    assert len(attackers) == 2, attackers
    missed = [each for each in verdicts if each["malicious"] and each["accepted"]]
    assert not missed, missed
    wronged = [each for each in verdicts if not (each["malicious"] or each["accepted"])]
    assert not wronged, wronged
    audit = (out / "audit.jsonl").read_text()
    assert all(f'"site-{number}"' in audit for number in attackers)
    print(f"ok: sites {sorted(attackers)} attacked and were rejected in every round, and no other")


def model_is_good(out: Path) -> None:
    summary = json.loads((out / "summary.json").read_text())
    accuracy, backdoor = summary["accuracy"], summary["attack_success_rate"]
    assert accuracy >= 0.9 and backdoor <= 0.05, summary
    assert load_file(out / "model.safetensors")
    print(f"ok: the model has {accuracy:.1%} accuracy and {backdoor:.1%} attack success")


def report_is_whole(out: Path) -> None:
    page = (out / "report.html").read_text()
    for part in ("results-model-quality", "results-curves", "run-1-verdicts", "sites-records"):
        assert f'id="{part}"' in page, part
    records = (out / "report" / "sites-records.csv").read_text()
    assert all(f'"site-{number}"' in records for number in range(7)), records
    print("ok: the report has the results, the verdicts and each site's record")


def _rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


if __name__ == "__main__":
    (folder,) = Path("/results").iterdir()
    ran_over_grpc(folder)
    attackers_were_rejected(folder)
    model_is_good(folder)
    report_is_whole(folder)
