"""Sends messages and gathers the replies, without waiting for a node that has died."""

import time
from collections.abc import Sequence

from flwr.app import Error, Message
from flwr.common.constant import ErrorCode
from flwr.serverapp import Grid

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 3  # seconds; between them, a tenth of the wait so far


def exchange(grid: Grid, messages: Sequence[Message], timeout: float | None) -> dict[str, Message]:
    """The replies, by their message's id. A grid's `send_and_receive` may await a dead node."""
    pushed = set(filter(None, grid.push_messages(messages)))
    waiting = {key: each for each in messages if (key := each.metadata.message_id) in pushed}
    replies, started = {}, time.monotonic()
    while waiting:
        connected = set(grid.get_node_ids())  # first, as a node may reply and then leave
        for reply in grid.pull_messages(list(waiting)):
            replies[reply.metadata.reply_to_message_id] = reply
        for key, message in waiting.items():
            if key not in replies and message.metadata.dst_node_id not in connected:
                gone = Error(ErrorCode.NODE_UNAVAILABLE, "The node is no longer connected.")
                replies[key] = Message(gone, reply_to=message)
        waiting = {key: each for key, each in waiting.items() if key not in replies}
        waited = time.monotonic() - started
        if not waiting or (timeout is not None and waited >= timeout):
            break
        time.sleep(min(max(_SHORTEST_PAUSE, waited / 10), _LONGEST_PAUSE))
    return replies
