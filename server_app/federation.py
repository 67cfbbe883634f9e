"""Replaces Flower's random node ids and sampling by client numbers and seeded sampling."""

import time
from collections.abc import Iterable, Sequence
from typing import cast

from flwr.app import Message, MessageType, RecordDict
from flwr.serverapp import Grid

from run_config import RunConfig, random_stream
from server_app.grids import BlockingGrid

_PATIENCE = 300  # seconds for all nodes to connect


def roll_call(grid: Grid) -> list[int]:
    """Wait for the whole federation; return its node ids in the order of their partitions."""
    nodes: dict[int, int] = {}
    expected, deadline = 1, time.monotonic() + _PATIENCE
    while len(nodes) < expected:
        if time.monotonic() > deadline:
            missing = sorted(set(range(expected)) - nodes.keys())
            raise TimeoutError(
                f"No node has answered for partitions {missing} in {_PATIENCE} s. Start them."
            )
        unasked = set(grid.get_node_ids()) - set(nodes.values())
        if not unasked:
            time.sleep(0.1)
            continue
        questions = [Message(RecordDict(), node_id, MessageType.QUERY) for node_id in unasked]
        for reply in grid.send_and_receive(questions, timeout=_PATIENCE):
            if reply.has_error():
                raise RuntimeError(f"A node could not name its partition: {reply.error.reason}")
            place = reply.content.config_records["node"]
            nodes[cast(int, place["partition-id"])] = reply.metadata.src_node_id
            expected = cast(int, place["num-partitions"])
    return [nodes[number] for number in range(expected)]


class Cohort(BlockingGrid):
    """Shows a strategy this round's sampled clients alone, under their client numbers."""

    def __init__(self, grid: Grid, nodes: Sequence[int], config: RunConfig) -> None:
        super().__init__(grid.run)
        self._grid, self._nodes, self._config = grid, nodes, config
        self.round = 1

    def get_node_ids(self) -> list[int]:
        random = random_stream(self._config.seed, "sampling", self.round)
        return sorted(
            random.permutation(len(self._nodes))[: self._config.clients_per_round].tolist()
        )

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        pairs = [
            (
                each,
                Message(
                    each.content, self._nodes[each.metadata.dst_node_id], each.metadata.message_type
                ),
            )
            for each in sorted(messages, key=lambda each: each.metadata.dst_node_id)
        ]
        if not pairs:
            return []
        answers = self._grid.send_and_receive([sent for _, sent in pairs], timeout=timeout)
        by_question = {answer.metadata.reply_to_message_id: answer for answer in answers}
        replies = [
            Message(answer.error, reply_to=asked)
            if answer.has_error()
            else Message(answer.content, reply_to=asked)
            for asked, sent in pairs
            if (answer := by_question.get(sent.metadata.message_id)) is not None
        ]
        if all(reply.has_error() for reply in replies):
            cause = replies[0].error.reason if replies else "none answered in time"
            raise RuntimeError(f"Every client failed in round {self.round}: {cause}")
        return replies
