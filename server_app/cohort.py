"""Shows a strategy client numbers in place of Flower's random node ids."""

from collections.abc import Collection, Iterable

from flwr.app import Message
from flwr.serverapp import Grid

from run_config import AttackError, RunError
from server_app.exchange import exchange
from server_app.grids import BlockingGrid
from server_app.roster import Roster


class Cohort(BlockingGrid):
    def __init__(
        self, grid: Grid, roster: Roster, clients: int, attackers: Collection[int]
    ) -> None:
        super().__init__(grid.run)
        self._grid, self._roster, self._clients = grid, roster, clients
        self._attackers = attackers
        self._nodes: dict[int, int] = {}
        self._failing: set[int] = set()  # since the last answer of any client

    def get_node_ids(self) -> list[int]:
        self._nodes = {
            number: node
            for number, node in self._roster.connected().items()
            if number < self._clients
        }
        return sorted(self._nodes)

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
        answers = exchange(self._grid, [sent for _, sent in pairs], timeout)
        replies = [
            Message(answer.error, reply_to=asked)
            if answer.has_error()
            else Message(answer.content, reply_to=asked)
            for asked, sent in pairs
            if (answer := answers.get(sent.metadata.message_id)) is not None
        ]
        self._stop_if_an_attack_fails(replies)
        self._stop_if_all_fail({asked.metadata.dst_node_id for asked, _ in pairs}, replies)
        return replies

    def _stop_if_an_attack_fails(self, replies: list[Message]) -> None:
        """Only the run's own attackers are believed, so no real site can end a run this way."""
        for reply in replies:
            failed = reply.has_error() and reply.error.code == AttackError.CODE
            if failed and reply.metadata.src_node_id in self._attackers:
                raise AttackError(reply.error.reason)

    def _stop_if_all_fail(self, asked: set[int], replies: list[Message]) -> None:
        answered = any(reply.has_content() for reply in replies)
        self._failing = set() if answered else self._failing | asked
        if 2 * len(self._failing) > self._clients:
            cause = replies[0].error.reason if replies else "none answered within round-timeout"
            raise RunError(f"Every client failed: {cause}")
