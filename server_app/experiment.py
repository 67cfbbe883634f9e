"""One run: a defended strategy on a grid, tested and recorded after each round."""

import time
from collections.abc import Sequence
from importlib.metadata import version
from statistics import fmean
from typing import Any

import torch
from flwr.app import ArrayRecord
from flwr.server.strategy import FedAvg as LegacyFedAvg
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg

from attacks.adversary import Adversary
from run_config import VERSION, RunConfig
from server_app.console import show_round, show_start, show_summary
from server_app.defenses import defense_for
from server_app.detection import Detection
from server_app.federation import Cohort
from server_app.legacy import LegacyBridge
from server_app.relay import Relay
from server_app.results import ResultsFolder
from strategies.flower.defend import defend
from strategies.round import Verdict
from workloads.process import prepare_process
from workloads.training import accuracy
from workloads.workload import Workload

_CLOSING_ROUNDS = 5  # runs are compared by their mean over these


class Experiment:
    """Making one checks every setting and claims the results folder; `run` then trains."""

    def __init__(self, config: RunConfig) -> None:
        prepare_process(config.threads)
        self.config = config
        self._adversary = Adversary(config)
        self._defense = defense_for(config, self._adversary)
        workload = Workload(config)
        self._model, self._test = workload.initial_model(), workload.dataset.test
        tests = (team.attack.backdoor_test(workload.dataset) for team in self._adversary.teams)
        self._backdoor_tests = [test for test in tests if test is not None]
        self._detection = Detection()
        self._closing: list[dict[str, Any]] = []
        self.folder = ResultsFolder(config.out, config.defense, self._description())
        self.summary: dict[str, Any] = {}

    def run(self, grid: Grid, nodes: Sequence[int]) -> None:
        config, started = self.config, time.perf_counter()
        prepare_process(config.threads)  # Ray's engine calls this from another thread
        show_start(config, sorted(self._adversary.attackers(config.rounds)))
        grid = cohort = Cohort(grid, nodes, config)
        if config.num_attackers:
            grid = Relay(
                cohort, self._adversary, self._model, full_knowledge=config.knowledge == "full"
            )

        # The cohort does the sampling, so the strategy takes every client that it sees.
        inner: Any = (
            LegacyFedAvg(min_fit_clients=1, min_evaluate_clients=1, min_available_clients=1)
            if config.api == "legacy"
            else FedAvg(fraction_evaluate=0, min_train_nodes=1, min_available_nodes=1)
        )
        example = torch.zeros_like(self._test.inputs[:1])
        defended = defend(
            inner, self._defense, model=self._model, example_input=example, seed=config.seed
        )
        strategy = LegacyBridge(defended) if config.api == "legacy" else defended

        def after_round(round: int, arrays: ArrayRecord) -> None:
            cohort.round = round + 1
            if round > 0:
                self._model.load_state_dict(arrays.to_torch_state_dict())
                self._record(round, defended.last_verdicts, time.perf_counter() - started)

        strategy.start(
            grid, ArrayRecord(self._model.state_dict()), config.rounds, evaluate_fn=after_round
        )
        self.summary = self._summarise(time.perf_counter() - started)
        self.folder.finish(self._model, self.summary)
        show_summary(self.summary, self.folder.path)

    def _record(self, round: int, verdicts: list[Verdict], seconds: float) -> None:
        attackers = self._adversary.attackers(round)
        if self._defense.detects:
            self._detection.add(verdicts, attackers)
        rejected = [each.node_id for each in verdicts if not each.accepted]
        closing = round > self.config.rounds - _CLOSING_ROUNDS
        tested = closing or round % self.config.evaluate_every == 0
        successes = [accuracy(self._model, test) for test in self._backdoor_tests if tested]
        metrics = {
            "round": round,
            "accuracy": accuracy(self._model, self._test) if tested else None,
            "attack_success_rate": max(successes, default=None),
            "replies": len(verdicts),
            "attackers": sum(each.node_id in attackers for each in verdicts),
            "rejected": len(rejected),
            "attackers_rejected": len(attackers.intersection(rejected)),
            "seconds": seconds,
        }
        if closing:
            self._closing.append(metrics)
        rows = (
            {"round": round, **each._asdict(), "malicious": each.node_id in attackers}
            for each in verdicts
        )
        self.folder.add_round(metrics, rows)
        show_round(metrics, self.config.rounds, rejected)

    def _summarise(self, seconds: float) -> dict[str, Any]:
        summary: dict[str, Any] = {}
        for key in ("accuracy", "attack_success_rate"):
            values = [metrics[key] for metrics in self._closing]
            summary |= {key: values[-1], f"{key}_last_5": None if None in values else fmean(values)}
        return summary | self._detection.rates() | {"seconds": seconds}

    def _description(self) -> dict[str, Any]:
        settings = self.config.model_dump(mode="json")
        return {
            "settings": dict(zip(RunConfig.keys(), settings.values(), strict=True)),
            "defense": self._defense.model_dump(mode="json"),
            "attacks": [
                {**attack.model_dump(mode="json"), "clients": members}
                for attack, members in self._adversary.teams
            ],
            "versions": {
                "fedsieve": VERSION,
                **{name: version(name) for name in ("flwr", "torch", "numpy", "scikit-learn")},
            },
        }
