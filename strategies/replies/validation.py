"""Separates the replies that can be used from those that cannot."""

from collections.abc import Iterable

from strategies.operations.findings import Finding
from strategies.replies.arrays import read_arrays
from strategies.replies.broadcast import Broadcast
from strategies.replies.buffers import buffer_faults
from strategies.replies.layout import Arrays
from strategies.replies.metrics import UsualForm, check_numbers
from strategies.replies.reply import InvalidReply, Reply


class Validator:
    """Validates one kind of reply, training or evaluation, round after round."""

    def __init__(self) -> None:
        self.form = UsualForm()

    def validate(
        self, replies: Iterable[Reply], sent: Broadcast | None, max_bytes: int
    ) -> tuple[dict[Reply, Arrays], list[Finding]]:
        """The valid replies with their arrays, by node id, and a finding on each other one."""
        valid: dict[Reply, Arrays] = {}
        reasons: dict[Reply, str] = {}
        absent = []
        for reply in sorted(replies, key=lambda reply: reply.node_id):
            if reply.absence:
                absent.append(
                    Finding(reply.node_id, "absent", reply.absence, replied=reply.replied)
                )
                continue
            try:
                valid[reply] = _read(reply, sent, max_bytes)
            except InvalidReply as problem:
                reasons[reply] = str(problem)

        # These compare replies with each other, so only sound ones get a say.
        sound = list(valid)
        faults = list(self.form.faults(sound))
        if sent is not None:
            faults += buffer_faults(list(valid.values()), sent.arrays, sent.layout)
        for position, reason in faults:
            valid.pop(sound[position], None)
            reasons.setdefault(sound[position], reason)
        invalid = [
            Finding(reply.node_id, "invalid", f"invalid reply: {why}")
            for reply, why in reasons.items()
        ]
        return valid, absent + invalid


def _read(reply: Reply, sent: Broadcast | None, max_bytes: int) -> Arrays:
    if reply.size > max_bytes:
        raise InvalidReply(
            f"{reply.size:,} bytes, over the limit of {max_bytes:,} (max_reply_bytes)"
        )
    if reply.fault:
        raise InvalidReply(reply.fault)
    arrays = (
        {} if sent is None else read_arrays(reply.arrays, sent.encoded, sent.arrays, sent.layout)
    )
    check_numbers(reply)
    return arrays
