"""Keeps the run's record, round by round."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import nn

from attacks.adversary import Adversary
from run_config import RunConfig, RunError
from server_app.console import show_data, show_round
from server_app.course import (
    CLOSING_ROUNDS,
    TRACKED,
    backdoor_lifespan,
    closing_figures,
    server_costs,
)
from server_app.detection import detection_rates, rejection_rates
from server_app.examiner import Examiner
from server_app.results import ROUNDS, VERDICTS, ResultsFolder
from strategies.guard import Cost
from strategies.operations.findings import Finding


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
        self._latest: dict[str, Any] = {}
        self._site_names = examiner.dataset.site_names if config.partition == "natural" else ()
        show_data(examiner.dataset, config)

    def record(self, round: int, model: nn.Module, findings: Sequence[Finding], cost: Cost) -> None:
        attackers = self._adversary.attackers(round)
        present = [each for each in findings if each.judged]
        rejected = [each.node_id for each in present if not each.counts]
        self._latest = self._examiner.examine(model) if self._test_is_due(round) else {}
        metrics = {
            "round": round,
            **{key: self._latest.get(key) for key in TRACKED},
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
        named = (
            [repr(self._site_names[each]) for each in rejected] if self._site_names else rejected
        )
        show_round(metrics, self._config.rounds, named, watch=self._config.watch)

    def summary(self, *, detects: bool) -> dict[str, Any]:
        rounds = list(self._folder.rows(ROUNDS))
        if not any(row["replies"] for row in rounds):
            raise RunError(
                f"No client ever answered. {self._folder.path / VERDICTS} has the reasons."
            )
        config, verdicts = self._config, partial(self._folder.rows, VERDICTS)
        return {
            **closing_figures(rounds),
            **detection_rates(verdicts() if detects else ()),
            **self._latest,
            "client_rejection_rate": rejection_rates(verdicts(), config.clients)
            if detects
            else None,
            **backdoor_lifespan(rounds, config.attack_stop),
            **server_costs(rounds),
            "seconds": time.perf_counter() - self._started,
        }

    def _test_is_due(self, round: int) -> bool:
        config = self._config
        fading = self._examiner.has_backdoor and round >= (config.attack_stop or config.rounds)
        closing = round > config.rounds - CLOSING_ROUNDS
        return fading or closing or round % config.evaluate_every == 0
