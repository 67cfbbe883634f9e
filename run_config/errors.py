"""Errors that a user can put right, and so sees without a traceback."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches

from pydantic import ValidationError


class SettingsError(ValueError):
    """A run cannot start as it is configured."""


class RunError(RuntimeError):
    """A run that has started cannot go on."""


class AttackError(RunError):
    """An attack's own code raised. Taken for an absent client, it would pass as defended."""

    CODE = 100  # of the client's error reply; Flower's own are below 10


def unknown(kind: str, name: str, known: Iterable[str]) -> SettingsError:
    """The error for a mistyped name, with the nearest right one."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    if nearest:
        return SettingsError(f"Unknown {kind} {name!r}. Did you mean {nearest[0]!r}?")
    return SettingsError(f"Unknown {kind} {name!r}. Choices: {', '.join(names) or 'none'}.")


def lookup[Choice](kind: str, name: str, choices: Mapping[str, Choice]) -> Choice:
    if name not in choices:
        raise unknown(kind, name, choices)
    return choices[name]


@contextmanager
def explained() -> Iterator[None]:
    """Turn what is wrong with some settings into a SettingsError, one line for each fault."""
    try:
        yield
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"])).replace("_", "-")
            cause = fault.get("ctx", {}).get("error") or f"{fault['msg']}, not {fault['input']!r}."
            lines.append(f"{key}: {cause}" if key else str(cause))
        raise SettingsError("\n".join(lines)) from None
    except ValueError as error:
        raise SettingsError(str(error)) from None
