"""The catalogue as `fedsieve list` prints it, and as the page docs/catalogue.md."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any

from run_config import unknown
from run_config.user_code import is_reference
from simulation.catalogue import METHODS, describe, kind_of, names
from strategies.catalogue import DEFENSES

_INTRODUCTION = """# Catalogue

Every defense and attack, made from the code by `fedsieve list --markdown`. `fedsieve list NAME`
prints one entry. Set options with `--defense-options` and `--attack-options`; in Python they are
arguments, with underscores. n is the number of clients in a round and f that of the attackers.
[Defenses](defenses.md) and [Attacks](attacks.md) explain what the methods have in common.
"""


def as_json(name: str | None) -> str:
    details = {
        f"{kind}s": {each: describe(kind, each) for each in chosen}
        for kind, chosen in _chosen(name).items()
    }
    return json.dumps({**names(), "details": details}, indent=2, default=str)


def as_text(name: str | None) -> str:
    """With a name, that method in full. Otherwise all names, then each method in brief."""
    lines = [] if name else [f"{kind}: {', '.join(each)}" for kind, each in names().items()]
    for kind, chosen in _chosen(name).items():
        for each in chosen:
            lines += ["", f"{each} ({kind})", *_entry(describe(kind, each), full=bool(name))]
    return "\n".join(lines).strip()


def as_markdown(name: str | None) -> str:
    lines = [_INTRODUCTION]
    for kind, chosen in _chosen(name).items():
        lines += [f"## {kind.capitalize()}s", ""]
        families: dict[str, list[str]] = {}
        for each in chosen:
            families.setdefault(describe(kind, each)["class"], []).append(each)
        for family in families.values():
            lines += [f"### {', '.join(f'`{each}`' for each in family)}", ""]
            lines += _section(describe(kind, family[0]), with_class=family[0] in DEFENSES)
    return "\n".join(lines).strip()


def _chosen(name: str | None) -> dict[str, list[str]]:
    every = {kind: [each for each in names()[f"{kind}s"] if each != "none"] for kind in METHODS}
    if name is None:
        return every
    if chosen := {kind: [name] for kind in every if name in every[kind]}:
        return chosen
    if is_reference(name) or name.endswith(".py"):
        return {kind_of(name): [name]}
    raise unknown("defense or attack", name, [each for kind in every for each in every[kind]])


def _entry(method: dict[str, Any], *, full: bool) -> Iterator[str]:
    options = [
        (f"{key}={_shown(each['default'])}", each) for key, each in method["options"].items()
    ]
    paragraphs = [
        method["summary"],
        method["description"] if full else "",
        method["citation"] and f"Source: {method['citation']}",
        method["needs"] and f"Needs: {method['needs']}",
    ]
    if full:
        paragraphs += [f"{setting}: {each['meaning']}" for setting, each in options]
        paragraphs += [f"- {each}" for each in method["deviations"]]
    elif options:
        paragraphs.append(f"Options: {', '.join(setting for setting, _ in options)}")
    for paragraph in filter(None, paragraphs):
        yield from _wrapped(paragraph, "  ", "    ")


def _section(method: dict[str, Any], *, with_class: bool) -> Iterator[str]:
    yield from [*_wrapped(f"{method['summary']} {method['description']}"), ""]
    facts = {"Source": method["citation"], "Needs": method["needs"]}
    if with_class:
        facts["Class"] = f"`fedsieve.{method['class']}`"
    bullets = [f"**{label}:** {text}" for label, text in facts.items() if text]
    for bullet in [*bullets, *method["deviations"]]:
        yield from _wrapped(bullet, "- ", "  ")
    if method["options"]:
        yield from ["", "| Option | Default | Meaning |", "|---|---|---|"]
        for key, each in method["options"].items():
            meaning = each["meaning"].replace("|", "\\|")
            yield f"| `{key}` | {_shown(each['default'])} | {meaning} |"
    yield ""


def _shown(default: object) -> str:
    if isinstance(default, tuple | list):
        return " ".join(map(_shown, default)) or "unset"
    if isinstance(default, float):
        return f"{default:.4g}"
    return "unset" if default is None else str(default).lower()


def _wrapped(text: str, first: str = "", later: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        100,
        initial_indent=first,
        subsequent_indent=later,
        break_on_hyphens=False,
        break_long_words=False,
    )
