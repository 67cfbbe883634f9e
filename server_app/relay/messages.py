"""What the relays share."""

from collections.abc import Iterable, Mapping
from typing import cast

from flwr.app import ArrayRecord, ConfigRecord, Message, RecordDict
from flwr.serverapp import Grid
from torch import Tensor

from attacks.adversary import Adversary
from server_app.grids import BlockingGrid
from strategies.log import logger
from strategies.replies.reply import quote


class Relay(BlockingGrid):
    def __init__(self, grid: Grid, adversary: Adversary) -> None:
        super().__init__(grid.run)
        self._grid, self._adversary = grid, adversary

    def get_node_ids(self) -> Iterable[int]:
        return self._grid.get_node_ids()


def with_tensors(content: RecordDict, **tensors: Mapping[str, Tensor]) -> RecordDict:
    records = {name: ArrayRecord(dict(each)) for name, each in tensors.items()}
    return RecordDict({**content, **records})


def by_client(replies: Iterable[Message]) -> dict[int, Message]:
    return {each.metadata.src_node_id: each for each in replies}


def round_of(instruction: Message) -> int:
    return cast(int, cast(ConfigRecord, instruction.content["config"])["server-round"])


def record_in(reply: Message | None, name: str) -> ArrayRecord | None:
    record = reply.content.get(name) if reply and reply.has_content() else None
    return record if isinstance(record, ArrayRecord) else None


def warn(client: int, answer: Message | None, consequence: str) -> None:
    cause = f" ({quote(answer.error.reason, 300)})" if answer and answer.has_error() else ""
    logger.warning("Attacker %d gave the relay no usable answer%s; %s.", client, cause, consequence)
