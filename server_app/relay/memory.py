"""Carries what each team of attackers has learned from round to round."""

from collections.abc import Iterable, Mapping
from copy import copy
from pathlib import Path

from flwr.app import Message
from flwr.serverapp import Grid
from torch import Tensor

from attacks.adversary import Adversary
from attacks.memory_file import load_memories, save_memories
from run_config import explained
from server_app.relay.messages import Relay, by_client, record_in, round_of, warn, with_tensors
from server_app.results import CHECKPOINT
from strategies.operations.checkpoint import read_snapshot

MEMORY = "attackers.safetensors"


class MemoryRelay(Relay):
    """Has one member of each team learn before a round, and hands the result to all."""

    def __init__(self, grid: Grid, adversary: Adversary, folder: Path | None) -> None:
        super().__init__(grid, adversary)
        self._file = folder and folder / MEMORY
        if folder and (checkpoint := read_snapshot(folder / CHECKPOINT)):
            with explained():
                adversary.memories = load_memories(folder / MEMORY, checkpoint.facts["round"])
        else:
            self._remember(0, {})

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        instructions = list(messages)
        if instructions and instructions[0].metadata.message_type == "train":
            self._learn(instructions, timeout)
        return self._grid.send_and_receive(map(self._briefed, instructions), timeout=timeout)

    def _learn(self, instructions: list[Message], timeout: float | None) -> None:
        round = round_of(instructions[0])
        asked = {each.metadata.dst_node_id for each in instructions}
        asked &= self._adversary.attackers(round)
        learners = {
            present[round % len(present)]: team.name  # in turn, so that everyone's data serves
            for team in self._adversary.teams
            if team.attack.learns and (present := sorted(asked.intersection(team.members)))
        }
        requests = [Message(instructions[0].content, each, "train.learn") for each in learners]
        answers = by_client(
            self._grid.send_and_receive(map(self._briefed, requests), timeout=timeout)
        )
        learned = {}
        for client, team in learners.items():
            record = record_in(answers.get(client), "memory")
            memory = record.to_torch_state_dict() if record is not None else None
            if memory is not None and all(each.isfinite().all() for each in memory.values()):
                learned[team] = dict(memory)
            else:
                warn(client, answers.get(client), "its team keeps what it knew")
        if learned:
            self._remember(round, learned)

    def _briefed(self, message: Message) -> Message:
        client = message.metadata.dst_node_id
        team = self._adversary.team_of(client, round_of(message))
        if team is None or not (memory := self._adversary.memories[team.name]):
            return message
        briefed = copy(message)  # with the same id, by which the strategy finds the reply
        briefed.content = with_tensors(message.content, memory=memory)
        return briefed

    def _remember(self, round: int, learned: Mapping[str, dict[str, Tensor]]) -> None:
        before = self._adversary.memories
        self._adversary.memories = {**before, **learned}
        if self._file:
            save_memories(self._file, round, before, self._adversary.memories)
