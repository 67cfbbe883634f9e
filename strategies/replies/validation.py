"""Separates the replies that can be used from those that cannot."""

from collections.abc import Iterable
from typing import NamedTuple

from strategies.log import logger
from strategies.replies.arrays import read_arrays
from strategies.replies.buffers import buffer_faults
from strategies.replies.layout import Arrays, Layout
from strategies.replies.metrics import UsualForm, check_numbers
from strategies.replies.reply import InvalidReply, Reply
from strategies.round import Verdict


class Broadcast(NamedTuple):
    """The global model as it was sent out."""

    encoded: dict[str, bytes]
    arrays: Arrays
    layout: Layout


class Validator:
    """Validates one kind of reply, training or evaluation, round after round."""

    def __init__(self) -> None:
        self._form = UsualForm()

    def validate(
        self, number: int, replies: Iterable[Reply], sent: Broadcast | None
    ) -> tuple[dict[Reply, Arrays], list[Verdict]]:
        """The valid replies with their arrays, and a verdict on each other one, by node id."""
        ordered = sorted(replies, key=lambda reply: reply.node_id)
        valid: dict[Reply, Arrays] = {}
        reasons: dict[Reply, str] = {}
        for reply in ordered:
            try:
                valid[reply] = _read(reply, sent)
            except InvalidReply as problem:
                reasons[reply] = str(problem)

        # These compare replies with each other, so only sound ones get a say.
        sound = list(valid)
        faults = list(self._form.faults(sound))
        if sent is not None:
            faults += buffer_faults(list(valid.values()), sent.arrays, sent.layout)
        for position, reason in faults:
            valid.pop(sound[position], None)
            reasons.setdefault(sound[position], reason)

        verdicts = [
            Verdict(reply.node_id, False, None, f"invalid reply: {reasons[reply]}")
            for reply in ordered
            if reply in reasons
        ]
        for verdict in verdicts:
            logger.warning("Round %d, node %d: %s", number, verdict.node_id, verdict.reason)
        return valid, verdicts


def _read(reply: Reply, sent: Broadcast | None) -> Arrays:
    if reply.fault:
        raise InvalidReply(reply.fault)
    arrays = (
        {} if sent is None else read_arrays(reply.arrays, sent.encoded, sent.arrays, sent.layout)
    )
    check_numbers(reply)
    return arrays
