"""The folder that a run leaves behind."""

import json
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import save_model
from torch import nn

from run_config import SettingsError

FORMAT_VERSION = 1

_FILES = ("config.json", "rounds.jsonl", "verdicts.jsonl", "model.safetensors", "summary.json")


class ResultsFolder:
    def __init__(self, out: Path | None, label: str, description: Mapping[str, Any]) -> None:
        """Claim `out`, or a new folder under runs/, by writing its config.json."""
        try:
            self.path = out or _fresh_folder(label)
            self.path.mkdir(parents=True, exist_ok=True)
            taken = any((self.path / name).exists() for name in _FILES)
            if not taken:
                with (self.path / "config.json").open("x") as file:  # fails if a rival was first
                    file.write(_document(description))
        except OSError as error:
            raise SettingsError(
                f"Results cannot be written: {error}. Set out to another folder."
            ) from None
        if taken:
            raise SettingsError(
                f"{self.path} already holds a run. Set out to another folder, or delete it."
            )

    def add_round(self, metrics: Mapping[str, Any], verdicts: Iterable[Mapping[str, Any]]) -> None:
        for name, rows in (("verdicts.jsonl", verdicts), ("rounds.jsonl", [metrics])):
            with (self.path / name).open("a") as file:
                file.writelines(json.dumps(row) + "\n" for row in rows)

    def finish(self, model: nn.Module, summary: Mapping[str, Any]) -> None:
        """summary.json appears last and whole, so it marks a finished run."""
        save_model(model, str(self.path / "model.safetensors"))
        draft = self.path / "summary.json.part"
        draft.write_text(_document(summary))
        draft.replace(self.path / "summary.json")


def _fresh_folder(label: str) -> Path:
    runs = Path("runs").resolve()
    runs.mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{time.strftime('%Y%m%d-%H%M%S')}-{label}-", dir=runs))


def _document(content: Mapping[str, Any]) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2) + "\n"
