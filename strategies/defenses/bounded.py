"""What the defenses share that are told how many attackers to expect."""

from collections.abc import Iterator
from typing import ClassVar

from pydantic import NonNegativeInt

from strategies.defense import Defense
from strategies.log import logger
from strategies.round import Round


class Bounded(Defense):
    """A defense that tolerates f attackers among n >= `per_attacker` * f + `spare` clients."""

    per_attacker: ClassVar[int] = 2
    spare: ClassVar[int] = 1

    num_malicious: NonNegativeInt | None = None
    """The attackers to expect in a round, f; by default the most that the round's size allows."""

    @classmethod
    def most_tolerated(cls, clients: int) -> int:
        return max(0, (clients - cls.spare) // cls.per_attacker)

    def assumed(self, clients: int) -> int:
        if self.num_malicious is None:
            return max(self.most_tolerated(clients), self._least_useful())
        return self.num_malicious

    def cohort_faults(self, clients: int) -> Iterator[tuple[str, str]]:
        yield from super().cohort_faults(clients)
        if shortfall := self._shortfall(clients):
            most = self.most_tolerated(clients)
            remedy = f"num_malicious={most}" if most else "'norm-clip'"
            yield f"{shortfall}.", f"Add clients, or use {remedy}."

    def hopeless(self, round: Round) -> str | None:
        """Warn of a round below the bound; say why it is lost if attackers may be half of it."""
        if shortfall := self._shortfall(len(round)):
            logger.warning("Round %d: %s.", round.number, shortfall)
        return shortfall if len(round) <= 2 * self.assumed(len(round)) else None

    def _least_useful(self) -> int:
        """Left to choose f, it must come to at least this, or the defense would only average."""
        return 1

    def _shortfall(self, clients: int) -> str | None:
        assumed = self.assumed(clients)
        needed = self.per_attacker * assumed + self.spare
        if clients >= needed:
            return None
        return f"{self.name} with f={assumed} needs {needed} clients a round, and has {clients}"
