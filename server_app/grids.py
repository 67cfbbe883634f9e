"""A base for grids that answer each batch of messages before they return."""

from collections.abc import Iterable
from itertools import count

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid
from flwr.supercore.run import Run


class BlockingGrid(Grid):
    """Subclasses supply `get_node_ids` and `send_and_receive`."""

    push_timeout: float | None = None  # a push waits for the replies, and is told no timeout

    def __init__(self, run: Run) -> None:
        self._run = run
        self._message_ids = count(1)
        self._replies: dict[str, Message] = {}  # by the id of what they answer

    @property
    def run(self) -> Run:
        return self._run

    def set_run(self, run: Run) -> None:
        self._run = run

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        """An unanswered message gets no id, like one that failed, so that nobody waits again."""
        sent = list(map(self._numbered, messages))
        for reply in self.send_and_receive(sent, timeout=self.push_timeout):
            self._replies[reply.metadata.reply_to_message_id] = reply
        ids = (each.metadata.message_id for each in sent)
        return [each if each in self._replies else "" for each in ids]

    def pull_messages(
        self,
        reply_to_message_ids: Iterable[str] | None = None,
        *,
        message_ids: Iterable[str] | None = None,
    ) -> list[Message]:
        wanted = message_ids if reply_to_message_ids is None else reply_to_message_ids
        ids = list(self._replies if wanted is None else wanted)
        return [self._replies.pop(each) for each in ids if each in self._replies]

    def _numbered(self, message: Message) -> Message:
        # Flower's own grids set the id in this way; it has no setter.
        message.metadata.__dict__["_message_id"] = str(next(self._message_ids))
        return message
