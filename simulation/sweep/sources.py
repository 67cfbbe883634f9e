"""The user's own code and data behind a run, and a hash of them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from hashlib import file_digest
from pathlib import Path
from typing import Any, NamedTuple

from run_config import VERSION, RunConfig, SettingsError
from run_config.locations import data_path
from run_config.user_code import installed, is_reference, split_hybrid
from simulation.sweep.identity import digest
from simulation.sweep.own_code import source_files
from workloads.datasets import DATASETS
from workloads.datasets.store import visible_files


class Sources(NamedTuple):
    """Where a run's settings point to things of the user's."""

    references: tuple[str, ...]
    paths: tuple[Path, ...]

    @classmethod
    def of(cls, config: RunConfig) -> Sources:
        named = [
            ("model", config.model),
            ("dataset", config.dataset),
            ("defense", config.defense),
            *(("attack", each) for each in split_hybrid(config.attack)),
            *(("defense", each) for each in _texts(config.defense_options)),
            *(("attack", each) for each in _texts(config.attack_options)),
        ]
        references = (_installed(kind).get(name, name) for kind, name in named)
        start = config.initial_model
        paths = [
            data_path(config.dataset),
            _stand_in(config),
            start / "model.safetensors" if start and start.is_dir() else start,
            config.overrides,
            *filter(_is_file, map(Path, _texts([config.defense_options, config.attack_options]))),
        ]
        return cls(tuple(filter(is_reference, references)), tuple(filter(None, paths)))

    def code(self) -> list[Path]:
        return [file for each in self.references for file in source_files(each)]

    def folders(self) -> list[Path]:
        """Where the files that were named by path lie."""
        places = (each.rpartition(":")[0] for each in self.references)
        return [Path(each).parent for each in places if each.endswith(".py")]

    def fingerprint(self) -> str:
        """Of the version and the files' contents, wherever the files lie."""
        names = [Path(each).name for each in self.references]  # two rules may share a file
        try:
            return digest(
                [VERSION, names, [_contents(str(path)) for path in (*self.code(), *self.paths)]]
            )
        except OSError as error:
            raise SettingsError(
                f"{error.filename} cannot be read: {error.strerror}. Check the path."
            ) from None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Iterable):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)


def _stand_in(config: RunConfig) -> Path | None:
    """An image folder in data-dir can take a built-in data set's place, with any images."""
    folder = config.data_dir and config.dataset in DATASETS and config.data_dir / config.dataset
    return folder if folder and folder.is_dir() else None


def _is_file(path: Path) -> bool:
    return bool(path.suffix) and os.path.isfile(path)


def _contents(path: str) -> str:
    if os.path.isdir(path):
        return digest(
            {each.removeprefix(path): _contents(each) for each in visible_files(Path(path))}
        )
    state = os.stat(path)
    return _hashed(path, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@cache
def _hashed(path: str, *state: int) -> str:
    with open(path, "rb") as file:
        return file_digest(file, "sha256").hexdigest()


_installed = cache(installed)
