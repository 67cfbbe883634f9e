"""The audit log: JSON Lines that are only ever appended to."""

import json
import os
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from strategies.log import logger

FORMAT_VERSION = 1

_MAX_PENDING = 100_000  # lines held in memory while the log cannot be written


class AuditLog:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser().resolve()
        self._pending: deque[str] = deque(maxlen=_MAX_PENDING)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.open("ab").close()
        except OSError as error:
            raise ValueError(
                f"The audit log cannot be written: {error}. Choose another path."
            ) from None

    def append(self, events: Iterable[Mapping[str, Any]]) -> None:
        """Write the events through to the disk, or keep them for the next call."""
        stamp = {
            "format_version": FORMAT_VERSION,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        self._pending.extend(json.dumps({**stamp, **event}) + "\n" for event in events)
        try:
            with self._path.open("a+b") as file:
                file.seek(max(0, file.tell() - 1))
                if file.read(1) not in (b"", b"\n"):
                    file.write(b"\n")  # a crash tore the last line
                file.write("".join(self._pending).encode())
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            logger.error(
                "The audit log %s cannot be written: %s. "
                "%d lines wait in memory for the next round.",
                self._path,
                error,
                len(self._pending),
            )
        else:
            self._pending.clear()
