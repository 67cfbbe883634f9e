"""Gathers what is wrong with a sweep, so that one message names it all."""

from collections.abc import Iterator
from contextlib import contextmanager

from run_config import SettingsError, explained

_MOST_SHOWN = 40


class Faults:
    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def __bool__(self) -> bool:
        return bool(self._places)

    def add(self, place: str, cause: object) -> None:
        for line in str(cause).splitlines():
            self._places.setdefault(line, {})[place] = None

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Note a fault in this block, and go on after it."""
        try:
            with explained():
                yield
        except SettingsError as error:
            self.add(place, error)

    def refuse(self) -> None:
        lines = [
            f"  {first}{f' (and {len(others):,} more)' if others else ''}: {cause}"
            for cause, (first, *others) in self._places.items()
        ]
        if len(lines) > _MOST_SHOWN:
            lines[_MOST_SHOWN:] = [f"  and {len(lines) - _MOST_SHOWN:,} more faults"]
        if lines:
            raise SettingsError("\n".join(["The sweep cannot start:", *lines]))
