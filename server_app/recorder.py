"""Tests the model after each round, and keeps the run's record."""

import time
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from torch import nn

from attacks.adversary import Adversary
from run_config import RunConfig, RunError
from server_app.console import show_round
from server_app.detection import detection_rates
from server_app.results import ROUNDS, VERDICTS, ResultsFolder
from strategies.guard import Cost
from strategies.operations.findings import Finding
from workloads.datasets import Dataset
from workloads.training import accuracy

_CLOSING_ROUNDS = 5  # runs are compared by their mean over these


class Examiner:
    """The only holder of test data."""

    def __init__(self, dataset: Dataset, adversary: Adversary) -> None:
        self._dataset, self._adversary = dataset, adversary
        adversary.backdoor_tests(dataset)  # a trigger that does not fit is refused before training

    def examine(self, model: nn.Module) -> dict[str, float | None]:
        tests = self._adversary.backdoor_tests(self._dataset).values()
        return {
            "accuracy": accuracy(model, self._dataset.test),
            "attack_success_rate": max((accuracy(model, test) for test in tests), default=None),
        }


class Recorder:
    def __init__(
        self, config: RunConfig, adversary: Adversary, examiner: Examiner, folder: ResultsFolder
    ) -> None:
        self._config, self._adversary, self._examiner, self._folder = (
            config,
            adversary,
            examiner,
            folder,
        )
        earlier = max((row["seconds"] for row in folder.rows(ROUNDS)), default=0)
        self._started = time.perf_counter() - earlier

    def record(self, round: int, model: nn.Module, findings: Sequence[Finding], cost: Cost) -> None:
        attackers = self._adversary.attackers(round)
        present = [each for each in findings if each.judged]
        rejected = [each.node_id for each in present if not each.counts]
        due = (
            round > self._config.rounds - _CLOSING_ROUNDS
            or round % self._config.evaluate_every == 0
        )
        metrics = {
            "round": round,
            **(
                self._examiner.examine(model)
                if due
                else dict.fromkeys(("accuracy", "attack_success_rate"))
            ),
            "replies": len(present),
            "attackers": sum(each.node_id in attackers for each in present),
            "rejected": len(rejected),
            "attackers_rejected": len(attackers.intersection(rejected)),
            "server_seconds": cost.seconds,
            "server_storage_bytes": cost.stored_bytes,
            "seconds": time.perf_counter() - self._started,
        }
        verdicts = (
            {
                "round": round,
                "node_id": each.node_id,
                "accepted": each.counts,
                "decision": each.decision,
                "score": each.evidence.get("score"),
                "reason": each.reason,
                "malicious": each.node_id in attackers,
            }
            for each in findings
        )
        self._folder.add_round(metrics, verdicts)
        show_round(metrics, self._config.rounds, rejected, watch=self._config.watch)

    def summary(self, *, detects: bool) -> dict[str, Any]:
        rounds = list(self._folder.rows(ROUNDS))
        if not any(row["replies"] for row in rounds):
            raise RunError(
                f"No client ever answered. {self._folder.path / VERDICTS} has the reasons."
            )
        summary: dict[str, Any] = {}
        for key in ("accuracy", "attack_success_rate"):
            values = [row[key] for row in rounds[-_CLOSING_ROUNDS:]]
            summary |= {key: values[-1], f"{key}_last_5": None if None in values else fmean(values)}
        rates = detection_rates(self._folder.rows(VERDICTS) if detects else ())
        return summary | rates | {"seconds": time.perf_counter() - self._started}
