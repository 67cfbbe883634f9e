"""A method's options as one line of text, since `flwr run` takes no keys of our choosing."""

from typing import Any


def parse_options(given: Any) -> Any:
    """Read "rule=norm-clip,rule.bound=2" as {"rule": {"name": "norm-clip", "bound": "2"}}."""
    if not isinstance(given, str):
        return given
    options: dict[str, Any] = {}
    pairs = [
        [part.strip() for part in item.split("=")] for item in given.split(",") if item.strip()
    ]
    for pair in sorted(pairs, key=lambda pair: pair[0]):  # a name comes before its options
        if len(pair) != 2 or not all(pair):
            raise ValueError(
                f"Write options as key=value with commas between, not {'='.join(pair)!r}."
            )
        *path, key = pair[0].replace("-", "_").split(".")
        table = options
        for step in path:
            inner = table.get(step, {})
            table[step] = {"name": inner} if isinstance(inner, str) else inner
            table = table[step]
        table[key] = pair[1]
    return options
