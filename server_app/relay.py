"""Lets simulated attackers collude. A ClientApp sees only its own messages, so this grid tells
them of the others' updates and puts their answers in place of their first replies."""

from collections.abc import Iterable
from pathlib import Path
from typing import cast

import torch
from flwr.app import ArrayRecord, Message, RecordDict
from flwr.serverapp import Grid
from torch import Tensor, nn

from attacks.adversary import Adversary
from attacks.attack import Collusion
from run_config import RunConfig
from server_app.grids import BlockingGrid
from strategies.guard import Guard
from strategies.log import logger
from strategies.replies.arrays import read_arrays
from strategies.replies.codec import encode
from strategies.replies.layout import Layout
from strategies.replies.reply import InvalidReply


def relayed(
    grid: Grid, config: RunConfig, adversary: Adversary, model: nn.Module, guard: Guard, out: Path
) -> Grid:
    """`grid` itself, unless there are attackers who need a relay."""
    if not any(isinstance(team.attack, Collusion) for team in adversary.teams):
        return grid
    return Relay(grid, adversary, model, full_knowledge=config.knowledge == "full")


class Relay(BlockingGrid):
    def __init__(
        self, grid: Grid, adversary: Adversary, model: nn.Module, *, full_knowledge: bool
    ) -> None:
        super().__init__(grid.run)
        self._grid, self._adversary = grid, adversary
        self._arrays = {
            name: each.detach().cpu().numpy().copy() for name, each in model.named_parameters()
        }
        self._encoded = {name: encode(array) for name, array in self._arrays.items()}
        self._layout = Layout.of(self._arrays, model, None)
        self._full_knowledge = full_knowledge

    def get_node_ids(self) -> Iterable[int]:
        return self._grid.get_node_ids()

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        instructions = list(messages)
        replies = list(self._grid.send_and_receive(instructions, timeout=timeout))
        trained = {
            each.metadata.src_node_id: vector
            for each in replies
            if (vector := self._parameters(each)) is not None
        }
        briefings = self._briefings(instructions[0], trained) if trained else []
        crafted = {
            each.metadata.src_node_id: each.content.array_records["arrays"]
            for each in self._grid.send_and_receive(briefings, timeout=timeout)
            if self._parameters(each) is not None
        }
        for client in {each.metadata.dst_node_id for each in briefings} - crafted.keys():
            logger.warning(
                "Colluder %d did not answer the relay; its honest update stands.", client
            )
        for reply in replies:
            if reply.metadata.src_node_id in crafted:
                reply.content.array_records["arrays"].update(crafted[reply.metadata.src_node_id])
        return replies

    def _briefings(self, instruction: Message, trained: dict[int, Tensor]) -> list[Message]:
        round = cast(int, instruction.content.config_records["config"]["server-round"])
        attackers = self._adversary.attackers(round) & trained.keys()
        colluders = {
            member: attack
            for attack, members in self._adversary.teams
            if isinstance(attack, Collusion)
            for member in members
            if member in attackers
        }
        if not colluders or (start := self._parameters(instruction)) is None:
            return []
        # Colluders first train honestly: that is all they know if they see no honest update.
        honest = trained.keys() - attackers if self._full_knowledge else set()
        visible = torch.stack([trained[client] for client in sorted(honest or colluders)]) - start
        intelligence = {
            attack: ArrayRecord(attack.observe(visible, len(trained), len(attackers), bool(honest)))
            for attack in set(colluders.values())
        }
        return [
            Message(
                RecordDict({**instruction.content, "intelligence": intelligence[attack]}),
                client,
                "train.craft",
            )
            for client, attack in colluders.items()
        ]

    def _parameters(self, message: Message) -> Tensor | None:
        """The message's parameters, if they are sound. The guard reports those that are not."""
        record = message.content.array_records.get("arrays") if message.has_content() else None
        sent = {
            key: array.data for key, array in (record or {}).items() if key in self._layout.shapes
        }
        try:
            arrays = read_arrays(sent, self._encoded, self._arrays, self._layout)
        except InvalidReply:
            return None
        return self._layout.flatten([arrays])[0]
