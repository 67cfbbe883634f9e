"""Keeps big decoded data sets on disk, where every process maps one shared copy."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from run_config.cache import cache_folder
from workloads.datasets.dataset import Dataset, Request, Samples

FORMAT_VERSION = 1
WORTH_STORING = 100 << 20  # bytes


def visible_files(folder: Path) -> Iterator[str]:
    """Every file below a folder, in order, but for what systems and editors hide there."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(filter(is_visible, folders))
        yield from (os.path.join(parent, name) for name in sorted(filter(is_visible, names)))


def is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX", "@eaDir"))


def fingerprint(path: Path) -> str:
    """Changes when a file is added, removed, renamed or written."""
    digest = sha256()
    for file in visible_files(path) if path.is_dir() else [str(path)]:
        with suppress(OSError):  # whoever reads the file will say what is wrong with it
            status = os.stat(file)
            digest.update(repr((file, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def stored(source: Path, request: Request, build: Callable[[], Dataset]) -> Dataset:
    """What `build` makes of `source`. The store only saves time, so its faults are no errors."""
    key = sha256(repr((FORMAT_VERSION, source, request)).encode()).hexdigest()[:24]
    path = cache_folder() / "decoded" / f"{key}.safetensors"
    with ExitStack() as stack:
        with suppress(OSError, SafetensorError, LookupError, ValueError, TypeError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))  # one process decodes
            return _read(path, fingerprint(source))
        dataset = build()
        if dataset.train.inputs.nbytes + dataset.test.inputs.nbytes >= WORTH_STORING:
            with suppress(OSError, SafetensorError):
                mark = fingerprint(source)  # only now, since `build` may have downloaded it
                _write(path, dataset, mark)
                return _read(path, mark)
        return dataset


def _write(path: Path, dataset: Dataset, mark: str) -> None:
    tensors = {
        **dict(zip(("x", "y", "test_x", "test_y"), (*dataset.train, *dataset.test), strict=True)),
        "black": dataset.black,
        "white": dataset.white,
        **({} if dataset.sites is None else {"sites": dataset.sites}),
    }
    facts = json.dumps([dataset.num_classes, dataset.site_names, dataset.notes])
    draft = path.with_suffix(".part")
    try:
        save_file(tensors, draft, {"fingerprint": mark, "facts": facts})
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _read(path: Path, mark: str) -> Dataset:
    with safe_open(path, "pt") as file:
        if file.metadata()["fingerprint"] != mark:
            raise LookupError("The source has changed.")
        classes, site_names, notes = json.loads(file.metadata()["facts"])
        held = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    return Dataset(
        Samples(held["x"], held["y"]),
        Samples(held["test_x"], held["test_y"]),
        classes,
        held["black"],
        held["white"],
        sites=held.get("sites"),
        site_names=tuple(site_names),
        notes=tuple(notes),
    )
