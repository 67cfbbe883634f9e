"""Which node plays which client."""

import time
from collections.abc import Iterable, Sequence
from statistics import mode
from typing import NamedTuple, Protocol

from flwr.app import ConfigRecord, Message, MessageType, RecordDict
from flwr.serverapp import Grid

from run_config import RunConfig, SettingsError, explained
from strategies.log import logger
from strategies.operations.sites import Sites
from strategies.replies.reply import quote


def checked_sites(names: Iterable[str], config: RunConfig) -> Sites:
    """The clients' names in order, with overrides that concern none but them."""
    with explained():
        sites = Sites(dict(enumerate(names)), config.overrides)
    if strangers := sorted(sites.overrides.keys() - sites.names.keys()):
        raise SettingsError(
            f"overrides names {strangers}, but clients are 0 to {config.clients - 1}."
        )
    return sites


class Roster(Protocol):
    def size(self) -> int:
        """The number of clients, connected or not."""

    def connected(self) -> dict[int, int]:
        """Node ids by client number."""


class DeclaredRoster:
    """The operator's list of authenticated nodes. Any other node is left alone."""

    def __init__(self, grid: Grid, nodes: Sequence[int]) -> None:
        self._grid, self._nodes = grid, nodes

    def size(self) -> int:
        return len(self._nodes)

    def connected(self) -> dict[int, int]:
        online = set(self._grid.get_node_ids())
        return {number: node for number, node in enumerate(self._nodes) if node in online}


class _Claim(NamedTuple):
    number: int
    size: int


class ClaimedRoster:
    """Asks each new node for its partition, so a restarted one gets its place back."""

    def __init__(self, grid: Grid, patience: float) -> None:
        self._grid, self._patience = grid, patience
        self._claims: dict[int, _Claim | None] = {}

    def size(self) -> int:
        deadline = time.monotonic() + self._patience
        while True:
            sizes = [claim.size for claim in self._refreshed().values()]
            if sizes and 2 * len(sizes) >= mode(sizes):
                return mode(sizes)
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"Only {len(sizes)} nodes have named their partition in {self._patience:g} s. "
                    'Start each with --node-config "partition-id=I num-partitions=N".'
                )
            time.sleep(0.2)

    def connected(self) -> dict[int, int]:
        # Of two nodes that claim one partition, the earlier keeps it.
        return {claim.number: node for node, claim in reversed(self._refreshed().items())}

    def _refreshed(self) -> dict[int, _Claim]:
        online = set(self._grid.get_node_ids())
        self._claims = {node: claim for node, claim in self._claims.items() if node in online}
        if new := sorted(online - self._claims.keys()):
            questions = [Message(RecordDict(), node, MessageType.QUERY) for node in new]
            answers = {
                each.metadata.src_node_id: each
                for each in self._grid.send_and_receive(questions, timeout=self._patience)
            }
            self._claims |= {node: _claim(node, answers.get(node)) for node in new}
        return {node: claim for node, claim in self._claims.items() if claim}


def _claim(node: int, answer: Message | None) -> _Claim | None:
    if answer and answer.has_content():
        place = answer.content.config_records.get("node") or ConfigRecord()
        number, size = place.get("partition-id"), place.get("num-partitions")
        if isinstance(number, int) and isinstance(size, int) and 0 <= number < size:
            return _Claim(number, size)
    cause = quote(answer.error.reason, 300) if answer and answer.has_error() else "no valid answer"
    logger.warning("Node %d did not name its partition, and is left out: %s", node, cause)
    return None
