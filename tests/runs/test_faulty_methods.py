"""A slip in a user's own attack or defense ends the run, and says where it lies."""

import pytest
import torch
from flwr.app import Error, Message, RecordDict
from flwr.clientapp import ClientApp

from fedsieve import Attack, Collusion, Mean, check_defense
from run_config import AttackError, RunError
from server_app.cohort import Cohort
from server_app.roster import DeclaredRoster
from simulation.local import LocalGrid
from tests.runs.helpers import simulate


class InDistort(Attack):
    def distort(self, update, turn):
        return update.typo


class InLearn(Attack):
    def learn(self, turn):
        return turn.typo


class InCraft(Collusion):
    def observe(self, view):
        return {"update": view.own[0]}

    def craft(self, intelligence, turn):
        return intelligence.typo


class NumberKey(Mean):
    def decide(self, round):
        self._state[round.node_ids[0]] = torch.zeros(1)
        return super().decide(round)


class FloatValue(Mean):
    def decide(self, round):
        self._state["trust"] = 0.5
        return super().decide(round)


class NoDecision(Mean):
    def decide(self, round):
        return super().decide(round).verdicts


@pytest.mark.parametrize("api", ["message", "legacy"])
@pytest.mark.parametrize("attack", ["InDistort", "InLearn", "InCraft"])
def test_an_attack_that_raises_fails_the_run_with_its_traceback(tmp_path, attack, api):
    with pytest.raises(RunError, match=rf"(?s){attack} failed.*test_faulty_methods.py.*\.typo"):
        simulate(tmp_path, attack=f"{__name__}:{attack}", defense="median", rounds=1, api=api)
    assert not (tmp_path / "summary.json").exists()


@pytest.mark.parametrize(("code", "attackers"), [(5, {0}), (AttackError.CODE, {1})])
def test_neither_a_dead_attacker_nor_a_site_that_feigns_one_ends_a_run(code, attackers):
    app = ClientApp()

    @app.train()
    def train(message, context):
        first = context.node_config["partition-id"] == 0
        return Message(Error(code, "gone") if first else RecordDict(), reply_to=message)

    grid = LocalGrid(app, 3)
    cohort = Cohort(grid, DeclaredRoster(grid, grid.get_node_ids()), 3, attackers)
    asked = [Message(RecordDict(), each, "train") for each in cohort.get_node_ids()]
    assert [each.has_error() for each in cohort.send_and_receive(asked)] == [True, False, False]


@pytest.mark.parametrize(
    ("defense", "cause"),
    [
        (NumberKey, "keys must be strings"),
        (FloatValue, "must be a tensor, not a float"),
        (NoDecision, "must return a Decision"),
    ],
)
def test_an_unsound_defense_is_named_in_a_run_and_in_the_checks(tmp_path, defense, cause):
    with pytest.raises(RunError, match=cause):
        simulate(tmp_path, defense=f"{__name__}:{defense.__name__}", rounds=1)
    with pytest.raises(AssertionError, match=f"restart: .*{cause}"):
        check_defense(defense())
