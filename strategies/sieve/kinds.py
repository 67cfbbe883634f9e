"""The kinds of evidence, with their limits."""

from typing import Literal, NamedTuple, get_args

import torch

Name = Literal[
    "length",
    "idleness",
    "contradiction",
    "opposition",
    "concentration",
    "copying",
    "likeness",
    "echo",
]
Step = Literal["history", "probation", "taper", "pace"]


class Kind(NamedTuple):
    once: float  # deviations that one update may show
    lasting: float  # deviations that a client's running mean may show
    floor: float  # the least that a deviation counts as, however alike the clients are
    words: str
    reversed: float = 0  # the times more that a deviation counts where it reverses the usual sign


KINDS: dict[Name, Kind] = {
    "length": Kind(9, 6.5, 0.22, "is longer than the others"),
    "idleness": Kind(30, 30, 0.22, "is next to nothing"),
    "contradiction": Kind(22, 13, 0.02, "undoes what the output layer has learned", reversed=2),
    "opposition": Kind(25, 14, 0.02, "points against the others", reversed=5),
    "concentration": Kind(11, 8.5, 0.2, "dwells on inputs that others hardly use"),
    "copying": Kind(9, 6, 0.05, "is nearly another client's"),
    "likeness": Kind(6, 6, 0.025, "resembles another client's of the same round"),
    "echo": Kind(6.5, 6.5, 0.02, "repeats what several other clients send"),
}
PARTS: tuple[str, ...] = (*KINDS, *get_args(Step))  # all that can be left out

COLUMN = {name: column for column, name in enumerate(KINDS)}
ONCE, LASTING, FLOORS = torch.tensor([kind[:3] for kind in KINDS.values()], dtype=torch.float64).T
REVERSED = torch.tensor([kind.reversed for kind in KINDS.values()], dtype=torch.float64)
# Where attackers may be most of a round, twelve times the usual length is never within the limit.
CEILINGS = torch.tensor([0.27 if name == "length" else torch.inf for name in KINDS]).double()


def columns(*names: Name) -> list[int]:
    return [COLUMN[name] for name in names]
