"""What the two adapters have in common."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from strategies.defense import Defense
from strategies.guard import Guard
from strategies.round import Verdict

Inner = TypeVar("Inner")


class Wrapper(Generic[Inner]):
    """A strategy behind a guard. Attributes that it lacks are read from the strategy."""

    def __init__(self, strategy: Inner, guard: Guard) -> None:
        self.strategy = strategy
        self._guard = guard

    @property
    def defense(self) -> Defense:
        return self._guard.defense

    @property
    def last_verdicts(self) -> list[Verdict]:
        """One verdict for each training reply of the last round, by node id."""
        return list(self._guard.verdicts)

    @property
    def last_evaluation_verdicts(self) -> list[Verdict]:
        return list(self._guard.evaluation_verdicts)

    def __getattr__(self, name: str) -> Any:
        if name == "strategy":  # not yet set while a copy is being made
            raise AttributeError(name)
        return getattr(self.strategy, name)

    def __repr__(self) -> str:
        return f"defend({self.strategy!r}, {self.defense!r})"


def layers(strategy: object) -> Iterator[object]:
    """A strategy and, by Flower's convention, those that it wraps."""
    while strategy is not None:
        yield strategy
        strategy = getattr(strategy, "strategy", None)
