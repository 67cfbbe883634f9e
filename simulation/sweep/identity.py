"""What makes two runs the same: their settings, the version, and the user's code and data."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, NamedTuple

from run_config import VERSION, RunConfig, SettingsError
from run_config.user_code import installed, is_reference
from simulation.sweep.own_code import source_files
from strategies.options import Options
from workloads.sources import data_files

_WITHOUT_BEARING = {"name", "profile", "out", "data-dir", "resume", "round-timeout", "node-wait"}


class Sources(NamedTuple):
    """Where a run's settings point to things of the user's."""

    references: tuple[str, ...]
    paths: tuple[Path, ...]

    @classmethod
    def of(cls, config: RunConfig) -> "Sources":
        named = [
            ("model", config.model),
            ("dataset", config.dataset),
            ("defense", config.defense),
            *(("attack", each) for each in config.attack.split("+")),
            *(("defense", each) for each in _texts(config.defense_options)),
            *(("attack", each) for each in _texts(config.attack_options)),
        ]
        references = (_installed(kind).get(name, name) for kind, name in named)
        start = config.initial_model
        paths = [
            *data_files(config),
            start / "model.safetensors" if start and start.is_dir() else start,
            config.overrides,
            *filter(_is_file, map(Path, _texts([config.defense_options, config.attack_options]))),
        ]
        return cls(tuple(filter(is_reference, references)), tuple(filter(None, paths)))

    def code(self) -> list[Path]:
        return [file for each in self.references for file in source_files(each)]

    def fingerprint(self) -> str:
        """Of the version and the files' contents, wherever the files lie."""
        try:
            return digest([VERSION, [_contents(path) for path in (*self.code(), *self.paths)]])
        except OSError as error:
            raise SettingsError(
                f"{error.filename} cannot be read: {error.strerror}. Check the path."
            ) from None


def bearing(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that bear on the result."""
    return {key: value for key, value in settings.items() if key not in _WITHOUT_BEARING}


def identify(config: RunConfig, defense: Options, attacks: list[Options], fingerprint: str) -> str:
    """Options count as the methods read them, and files by name, so that a project can move."""
    settings = bearing(config.described()) | {
        "defense-options": _as_read(config.defense_options, [defense]),
        "attack-options": _as_read(config.attack_options, attacks),
        **{
            key: "+".join(Path(each).name for each in str(value).split("+"))
            for key in ("dataset", "model", "defense", "attack", "initial-model", "overrides")
            if (value := getattr(config, key.replace("-", "_")))
        },
    }
    return digest([settings, fingerprint])


def _as_read(given: Mapping[str, Any], methods: list[Options]) -> list[dict[str, Any]]:
    """A method's dump has its defaults too, but may leave out an option that it was given."""
    return [{**given, **method.model_dump()} for method in methods]


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=_plain)
    return sha256(text.encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Iterable):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)


def _is_file(path: Path) -> bool:
    return bool(path.suffix) and os.path.isfile(path)


def _contents(path: Path) -> Any:
    if path.is_dir():
        entries = (each for each in path.iterdir() if not each.name.startswith("."))
        return digest({each.name: _contents(each) for each in entries})
    state = path.stat()
    return _hashed(path, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@cache
def _hashed(path: Path, *state: int) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


_installed = cache(installed)
