"""The kinds of evidence, with their limits. The limits are Sieve's only tuning."""

from typing import Literal, NamedTuple

import torch

Name = Literal[
    "length", "contradiction", "inflation", "opposition", "novelty", "focus", "likeness", "echo"
]


class Kind(NamedTuple):
    once: float  # deviations that one update may show
    lasting: float  # deviations that a client's running mean may show
    floor: float  # the least that a deviation counts as, however alike the clients are
    words: str


KINDS: dict[Name, Kind] = {
    "length": Kind(12, 4.5, 0.22, "is longer than the others"),
    "contradiction": Kind(12, 6, 0.02, "undoes what the output layer has learned"),
    "inflation": Kind(25, 25, 0.02, "only inflates the output layer"),
    "opposition": Kind(16, 18, 0.05, "points against the others"),
    "novelty": Kind(8, 10, 0.12, "moves weights that usual updates leave alone"),
    "focus": Kind(22, 12, 0.03, "pushes along a single direction"),
    "likeness": Kind(6, 3, 0.025, "resembles another client's in this round"),
    "echo": Kind(7, 8, 0.02, "repeats what other clients sent before"),
}

COLUMN = {name: column for column, name in enumerate(KINDS)}
ONCE, LASTING, FLOORS = torch.tensor([kind[:3] for kind in KINDS.values()], dtype=torch.float64).T
