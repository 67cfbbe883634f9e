"""The JSON documents of a run and of a sweep, checked as they are read."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, create_model

from simulation.report.metrics import METRICS

_FORMAT_VERSION = 1


class Unreadable(Exception):
    """A file is damaged, or of a newer format."""


class Settings(BaseModel, extra="allow"):
    defense: str
    attack: str
    seed: int
    defense_options: dict[str, Any] = Field({}, alias="defense-options")
    attack_options: dict[str, Any] = Field({}, alias="attack-options")


class Config(BaseModel):
    settings: Settings
    versions: dict[str, str] = {}


class Sweep(BaseModel):
    command: tuple[str, ...]
    runs: dict[str, Settings]


class Failure(BaseModel):
    error: str


_Figure = Annotated[FiniteFloat, Field(ge=-1e100, le=1e100)]  # so that its square is finite
_fields: dict[str, Any] = {metric.key: (_Figure | None, None) for metric in METRICS.values()}
_fields["accuracy_last_5"] = (_Figure, ...)
Summary = create_model(
    "Summary",
    __config__=ConfigDict(extra="allow"),
    class_accuracy=(list[_Figure | None] | None, None),
    **_fields,
)


def read[Document: BaseModel](path: Path, kind: type[Document]) -> Document:
    try:
        content = json.loads(path.read_bytes())
        if content.pop("format_version") > _FORMAT_VERSION:
            raise Unreadable(f"{path} was written by a newer fedsieve. Upgrade to read it.")
        return kind.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    except (OSError, ValueError) as error:
        cause = str(error)
    except AttributeError, KeyError, TypeError:
        cause = "it has no format_version"
    raise Unreadable(f"{path} is damaged ({cause}). Restore it, or repeat the run.")
