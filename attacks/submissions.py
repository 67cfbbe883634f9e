"""A round's replies, both as the guard reads them and as an attack does."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor

from attacks.coordinates import Coordinates
from attacks.view import Buffers
from strategies.replies.arrays import read_arrays
from strategies.replies.broadcast import Broadcast
from strategies.replies.codec import encode
from strategies.replies.layout import Arrays
from strategies.replies.metrics import check_numbers
from strategies.replies.reply import InvalidReply, Reply


class Submission(NamedTuple):
    reply: Reply
    arrays: Arrays


class Submissions:
    """Holds the sound ones; the guard reports the others."""

    def __init__(self, sent: Broadcast, coordinates: Coordinates) -> None:
        self._sent, self._coordinates = sent, coordinates
        self._keys = {name: key for key, name in sent.layout.names.items()}
        self.start = self.vector(sent.arrays)
        self.sound: dict[int, Submission] = {}

    def add(self, client: int, weight: object, encoded: Mapping[str, bytes]) -> bool:
        """Note a reply, with its arrays by name, and tell whether it is sound."""
        arrays = {self._keys.get(name, name): data for name, data in encoded.items()}
        if submission := self._read(Reply(client, weight, arrays=arrays)):
            self.sound[client] = submission
        return submission is not None

    def altered(self, client: int, update: Tensor, buffers: Buffers) -> Submission | None:
        """This client's reply with another update, rounded as it would be sent, if it is sound."""
        reply = self.sound[client].reply
        state = self._coordinates.state(self.start + update) | buffers
        changes = {self._keys[name]: encode(value.numpy()) for name, value in state.items()}
        return self._read(Reply(client, reply.weight, arrays={**reply.arrays, **changes}))

    def updates(self, clients: Sequence[int]) -> Tensor:
        return torch.stack([self.vector(self.sound[each].arrays) for each in clients]) - self.start

    def buffers(self, clients: Sequence[int]) -> list[Buffers]:
        return [self._sent.layout.named_buffers(self.sound[each].arrays) for each in clients]

    def vector(self, arrays: Arrays) -> Tensor:
        names = self._coordinates.parameters
        return self._coordinates.vector(
            {name: torch.from_numpy(arrays[self._keys[name]].copy()) for name in names}
        )

    def _read(self, reply: Reply) -> Submission | None:
        sent = self._sent
        with suppress(InvalidReply):
            check_numbers(reply)
            return Submission(
                reply, read_arrays(reply.arrays, sent.encoded, sent.arrays, sent.layout)
            )
        return None
