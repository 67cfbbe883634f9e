"""A reply as both Flower APIs can express it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


class InvalidReply(Exception):
    """Why a reply cannot be used, as an operator should read it."""


@dataclass(frozen=True, eq=False)
class Reply:
    """What a client sent, unchecked. `fault` is what the adapter already found wrong."""

    node_id: int
    weight: object = None
    metrics: Mapping[str, object] = field(default_factory=dict)
    arrays: Mapping[str, bytes] = field(default_factory=dict)
    records: tuple[str, ...] = ()  # the names under which the message holds the above
    size: int = 0  # in bytes
    fault: str | None = None
    absence: str | None = None  # why there is no answer to check
    replied: bool = True


@dataclass(frozen=True)
class Share:
    """What the inner strategy gets in place of an accepted reply."""

    reply: Reply
    weight: float
    arrays: Mapping[str, bytes] = field(default_factory=dict)


def quote(sent: object, limit: int = 120) -> str:
    """Something that a client sent, escaped and cut so that it stays text in a log."""
    text = ascii(sent)
    return text if len(text) <= limit else f"{text[: limit // 2]}...{text[-limit // 2 :]}"
