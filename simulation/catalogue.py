"""Every name that a run accepts, and what the code says of each method."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from attacks.adversary import ATTACKS
from attacks.attack import Attack
from run_config import PROFILES, SettingsError
from run_config.user_code import find, installed
from server_app.defenses import KINDS
from strategies.catalogue import DEFENSES
from strategies.defense import Defense
from strategies.options import Options
from workloads.datasets import DATASETS
from workloads.models import MODELS

METHODS: dict[str, Mapping[str, type[Options]]] = {"defense": KINDS, "attack": ATTACKS}


def names() -> dict[str, list[str]]:
    """Ours, then those that installed packages add."""
    own: dict[str, Collection[str]] = {
        "defense": KINDS,
        "attack": ["none", *ATTACKS],
        "dataset": DATASETS,
        "model": MODELS,
    }
    listed = {f"{kind}s": list(dict.fromkeys([*own[kind], *installed(kind)])) for kind in own}
    return listed | {"profiles": list(PROFILES)}


def kind_of(reference: str) -> str:
    """Whether a user's own class is a defense or an attack."""
    method = find("method", reference, {})
    for kind, base in (("defense", Defense), ("attack", Attack)):
        if isinstance(method, type) and issubclass(method, base):
            return kind
    raise SettingsError(f"{reference} must be a subclass of fedsieve.Defense or fedsieve.Attack.")


def describe(kind: str, name: str) -> dict[str, Any]:
    method = find(kind, name, METHODS[kind])
    fixed = DEFENSES[name][1] if kind == "defense" and name in DEFENSES else {}
    paragraphs = inspect.cleandoc(method.__doc__ or "").split("\n\n")
    return {
        "class": method.__name__,
        "summary": " ".join(paragraphs[0].split()),
        "description": " ".join(" ".join(paragraphs[1:]).split()),
        "citation": method.citation,
        "needs": method.needs,
        "options": {key: each for key, each in _options(method) if key not in fixed},
        "deviations": list(method.deviations),
    }


def _options(method: type[Options], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each option as the command line spells it. A rule's own are listed under its name."""
    for name, field in method.model_fields.items():
        if field.exclude:
            continue
        key, default = prefix + name.replace("_", "-"), field.get_default(call_default_factory=True)
        meaning = " ".join((field.description or _inherited_meaning(method, name)).split())
        if not isinstance(default, Options):
            yield key, {"default": None if field.is_required() else default, "meaning": meaning}
        elif default.name:
            yield key, {"default": default.name, "meaning": meaning}
        if isinstance(default, Options) and not isinstance(default, Defense):
            yield from _options(type(default), f"{key}.")


def _inherited_meaning(method: type[Options], name: str) -> str:
    fields = (getattr(base, "model_fields", {}).get(name) for base in method.__mro__)
    return next((field.description for field in fields if field and field.description), "")
