"""A method's options: a table, or one line of text, since `flwr run` takes only fixed keys."""

import re
from collections.abc import Mapping
from typing import Any

_SEPARATOR = re.compile(r",(?![^\[]*\])")  # a comma outside brackets


def parse_options(given: Any) -> Any:
    """Read "rule=norm-clip,rule.bound=2" as {"rule": {"name": "norm-clip", "bound": "2"}}."""
    if isinstance(given, str):
        given = dict(_pair(item) for item in _SEPARATOR.split(given) if item.strip())
    if not isinstance(given, Mapping):
        return given
    options: dict[str, Any] = {}
    for key in sorted(given):  # a name comes before its options
        value = parse_options(given[key]) if isinstance(given[key], Mapping) else given[key]
        for step in reversed(key.replace("-", "_").split(".")):
            value = {step: value}
        options = overlaid(options, value)
    return options


def overlaid(below: Any, above: Any) -> Any:
    """Merge options key by key. Naming another method drops the options of the one it replaces."""
    if not isinstance(below, dict) and not isinstance(above, dict):
        return above
    lower, upper = ({"name": each} if isinstance(each, str) else each for each in (below, above))
    if not isinstance(lower, dict) or not isinstance(upper, dict):
        return above
    if "name" in lower and upper.get("name", lower["name"]) != lower["name"]:
        return above
    return lower | {key: overlaid(lower.get(key), value) for key, value in upper.items()}


def _pair(item: str) -> tuple[str, str | list[str]]:
    key, _, value = (part.strip() for part in item.partition("="))
    if not key or not value or "=" in value:
        raise ValueError(
            "Write options as key=value with commas between, and a list as key=[a,b], "
            f"not {item.strip()!r}."
        )
    if value.startswith("[") and value.endswith("]"):
        return key, [each.strip(" \"'") for each in value[1:-1].split(",") if each.strip()]
    return key, value
