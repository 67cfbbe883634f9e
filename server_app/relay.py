"""Lets simulated attackers collude. A ClientApp sees only its own messages, so this grid tells
them of the others' updates and puts their answers in place of their first replies."""

from collections.abc import Iterable
from typing import cast

import torch
from flwr.app import ArrayRecord, Message, RecordDict
from flwr.serverapp import Grid
from torch import nn

from attacks.adversary import Adversary
from attacks.attack import Collusion
from server_app.grids import BlockingGrid
from workloads.vectors import to_vector


class Relay(BlockingGrid):
    def __init__(
        self, grid: Grid, adversary: Adversary, model: nn.Module, *, full_knowledge: bool
    ) -> None:
        super().__init__(grid.run)
        self._grid, self._adversary, self._model = grid, adversary, model
        self._full_knowledge = full_knowledge

    def get_node_ids(self) -> Iterable[int]:
        return self._grid.get_node_ids()

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        instructions = list(messages)
        replies = list(self._grid.send_and_receive(instructions, timeout=timeout))
        trained = {
            each.metadata.src_node_id: each.content for each in replies if each.has_content()
        }
        if trained:
            briefings = self._briefings(instructions[0].content, trained)
            for answer in self._grid.send_and_receive(briefings, timeout=timeout):
                if answer.has_content():
                    arrays = trained[answer.metadata.src_node_id].array_records["arrays"]
                    arrays.update(answer.content.array_records["arrays"])
        return replies

    def _briefings(self, instruction: RecordDict, trained: dict[int, RecordDict]) -> list[Message]:
        round = cast(int, instruction.config_records["config"]["server-round"])
        attackers = self._adversary.attackers(round) & trained.keys()
        colluders = {
            member: attack
            for attack, members in self._adversary.teams
            if isinstance(attack, Collusion)
            for member in members
            if member in attackers
        }
        if not colluders:
            return []
        # Colluders first train honestly: that is all they know if they see no honest update.
        honest = trained.keys() - attackers if self._full_knowledge else set()
        models = torch.stack(
            [self._vector(trained[client]) for client in sorted(honest or colluders)]
        )
        visible = models - self._vector(instruction)
        intelligence = {
            attack: ArrayRecord(attack.observe(visible, len(trained), len(attackers), bool(honest)))
            for attack in set(colluders.values())
        }
        return [
            Message(
                RecordDict({**instruction, "intelligence": intelligence[attack]}),
                client,
                "train.craft",
            )
            for client, attack in colluders.items()
        ]

    def _vector(self, content: RecordDict) -> torch.Tensor:
        return to_vector(content.array_records["arrays"].to_torch_state_dict(), self._model)
