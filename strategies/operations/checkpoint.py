"""The checkpoint file: safetensors with a checksum, replaced in one step."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from strategies.log import logger
from strategies.operations.files import write_whole

FORMAT_VERSION = 2

Tensors = Mapping[str, NDArray[Any]]


class CheckpointError(ValueError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(
            f"The checkpoint {path} {problem}. It is left as it is. To start afresh, move it "
            "away or give another path."
        )


class Snapshot(NamedTuple):
    facts: dict[str, Any]
    tensors: Tensors

    def section(self, name: str) -> dict[str, NDArray[Any]]:
        prefix = f"{name}/"
        return {
            key.removeprefix(prefix): value
            for key, value in self.tensors.items()
            if key.startswith(prefix)
        }


def read_snapshot(path: Path) -> Snapshot | None:
    if not path.exists():
        return None
    try:
        with safe_open(path, framework="numpy") as file:
            metadata, keys = file.metadata(), file.keys()
            tensors = {key: file.get_tensor(key) for key in keys}
        version, facts, checksum = (
            int(metadata["format_version"]),
            metadata["facts"],
            metadata["sha256"],
        )
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise CheckpointError(path, f"is damaged or is no fedsieve checkpoint ({error})") from None
    if version > FORMAT_VERSION:
        raise CheckpointError(path, "was written by a newer fedsieve; upgrade to resume from it")
    if checksum != _checksum(facts, tensors):
        raise CheckpointError(path, "is damaged: its checksum does not match")
    implied = {"seed": None} if version == 1 else {}
    return Snapshot(implied | json.loads(facts), tensors)


def write_snapshot(path: Path, snapshot: Snapshot) -> None:
    """Replace the file, or else leave it whole and say so: training goes on either way."""
    facts = json.dumps(snapshot.facts)
    tensors = {key: np.asarray(value, order="C") for key, value in snapshot.tensors.items()}
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "facts": facts,
        "sha256": _checksum(facts, tensors),
    }
    try:
        # Synthetic samples and early models are as private as the model itself.
        write_whole(path, save(tensors, metadata), mode=0o600)
    except OSError as error:
        logger.error(
            "The checkpoint %s cannot be written: %s. The previous one is intact and training "
            "goes on; free some space, and the next round will be saved.",
            path,
            error,
        )


def _checksum(facts: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(facts.encode())
    for key, value in sorted(tensors.items()):
        digest.update(f"{key} {value.dtype} {value.shape}".encode())
        digest.update(value.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
