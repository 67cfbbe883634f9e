"""One run: a defended strategy on a grid, recorded after each round."""

from contextlib import ExitStack, closing
from importlib.metadata import version
from typing import Any

import torch
from flwr.app import ArrayRecord
from flwr.serverapp import Grid

from attacks.adversary import Adversary
from run_config import VERSION, RunConfig, RunError, explained
from server_app.cohort import Cohort
from server_app.console import show_start, show_summary
from server_app.defenses import defense_for, with_server_data
from server_app.examiner import Examiner
from server_app.gallery import gallery
from server_app.legacy import LegacyBridge
from server_app.recorder import Recorder
from server_app.relay import relayed
from server_app.results import AUDIT, CHECKPOINT, ResultsFolder
from server_app.roster import Roster, checked_sites
from server_app.sampling import SeededFedAvg, SeededLegacyFedAvg
from strategies.flower.defend import defend
from strategies.operations.sites import read_names
from strategies.soundness import UnsoundDefense
from workloads.process import prepare_process
from workloads.transfers import load
from workloads.workload import Workload


class Experiment:
    """Making one checks every setting and claims the results folder; `run` then trains."""

    def __init__(self, config: RunConfig) -> None:
        prepare_process(config.threads)
        self.config = config
        self.summary: dict[str, Any] = {}
        with config.hinting_at_misplaced_settings():
            self._adversary = Adversary(config)
            self._defense = defense_for(config, self._adversary)
        workload = Workload(config)
        with explained():
            names = read_names(config.sites).values() or workload.client_names
        sites = checked_sites(names, config)
        self._model = workload.initial_model()
        self._defense = with_server_data(self._defense, config, workload.dataset)
        self._dataset = workload.dataset
        self._examiner = Examiner(workload.dataset, self._adversary)
        self.folder = ResultsFolder(config, self._description())

        inner: Any = (SeededLegacyFedAvg if config.api == "legacy" else SeededFedAvg)(config)
        with explained(), ExitStack() as refusal:
            refusal.callback(self.folder.abandon)
            self._defended = defend(
                inner,
                self._defense,
                model=self._model,
                example_input=torch.zeros_like(workload.dataset.train.inputs[:1]),
                seed=config.seed,
                watch=config.watch,
                sites=sites.names,
                overrides=config.overrides,
                audit_log=self.folder.path / AUDIT,
                checkpoint=self.folder.path / CHECKPOINT if config.resume else None,
                node_wait=config.node_wait,
            )
            refusal.pop_all()

    def run(self, grid: Grid, roster: Roster) -> None:
        config, defended = self.config, self._defended
        prepare_process(config.threads)  # Ray's engine calls this from another thread
        show_start(config, sorted(self._adversary.members))
        guard = defended.guard
        clients = relayed(
            Cohort(grid, roster, config.clients, self._adversary.members),
            config,
            self._adversary,
            self._model,
            guard,
            self.folder.path,
        )
        clients.push_timeout = config.round_timeout
        strategy: Any = LegacyBridge(defended) if config.api == "legacy" else defended

        def after_round(round: int, arrays: ArrayRecord) -> None:
            if round >= max(1, defended.resumed_after):
                load(self._model, arrays.to_torch_state_dict())
                recorder.record(round, self._model, defended.last_findings, guard.cost)

        with closing(self.folder):
            self.folder.rewind(defended.resumed_after)
            recorder = Recorder(config, self._adversary, self._examiner, self.folder)
            initial = ArrayRecord(self._model.state_dict())
            try:
                strategy.start(
                    clients, initial, config.rounds, config.round_timeout, evaluate_fn=after_round
                )
            except UnsoundDefense as error:
                raise RunError(str(error)) from None
            self.summary = recorder.summary(detects=self._defense.detects)
            synthetic = guard.network and guard.defense.synthetic_inputs(guard.network)
            pictures = gallery(synthetic, self._adversary, self._dataset)
            self.folder.finish(self._model, pictures, self.summary)
        show_summary(self.summary, self.folder.path)

    def _description(self) -> dict[str, Any]:
        libraries = {name: version(name) for name in ("flwr", "torch", "numpy", "scikit-learn")}
        return {
            "settings": self.config.described(),
            "defense": self._defense.model_dump(mode="json"),
            "attacks": [
                {**attack.model_dump(mode="json"), "clients": members}
                for attack, members in self._adversary.teams
            ],
            "versions": {"fedsieve": VERSION, **libraries},
        }
