"""Gives a resumed run the metrics of the rounds that it passes over, so its `Result` is whole."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from flwr.app import ArrayRecord, MetricRecord
from flwr.serverapp.strategy import Result

Callback = Callable[[int, Any], Any]

_FIRST_CALLBACK = 6  # its position among the arguments of Strategy.start


class Replay:
    """`metrics` is saved with the checkpoint, whose last round is `done`."""

    def __init__(self, metrics: dict[str, Any], done: int) -> None:
        self._metrics, self._done = metrics, done

    def keep(self, phase: str, number: int, metrics: Mapping[str, Any] | None) -> None:
        with suppress(TypeError, ValueError):  # Flower lets evaluate_fn return any mapping
            if metrics is not None:
                self._metrics[f"{phase} {number}"] = dict(MetricRecord(dict(metrics)))

    def recall(self, phase: str, number: int) -> MetricRecord | None:
        kept = self._metrics.get(f"{phase} {number}")
        return None if kept is None else MetricRecord(kept)

    def arguments(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Those of `Strategy.start`, with its callbacks wrapped."""
        wrappers = {"evaluate_fn": self._evaluating, "should_stop": self._stopping}
        by_place = dict(enumerate(wrappers.values(), _FIRST_CALLBACK))

        def wrapped(wrap: Callable[[Callback], Callback] | None, value: Any) -> Any:
            return wrap(value) if wrap and callable(value) else value

        return (
            tuple(wrapped(by_place.get(place), value) for place, value in enumerate(args)),
            {name: wrapped(wrappers.get(name), value) for name, value in kwargs.items()},
        )

    def _evaluating(self, evaluate: Callback) -> Callback:
        """The checkpoint's own round is evaluated again, as the crash may have come first."""

        def evaluate_or_recall(number: int, arrays: ArrayRecord) -> Any:
            if number < self._done:
                return self.recall("server", number)
            self.keep("server", number, metrics := evaluate(number, arrays))
            return metrics

        return evaluate_or_recall

    def _stopping(self, should_stop: Callback) -> Callback:
        """It is asked in past rounds too, since it may count them."""

        def stops(number: int, result: Result) -> bool:
            return should_stop(number, result) and number >= self._done

        return stops
