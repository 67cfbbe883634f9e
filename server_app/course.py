"""What the rows of rounds.jsonl say about a whole run."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

Rounds = Sequence[Mapping[str, Any]]

CLOSING_ROUNDS = 5  # runs are compared by their mean over these
TRACKED = ("accuracy", "attack_success_rate")
_ALIVE_ABOVE = 0.5


def closing_figures(rounds: Rounds) -> dict[str, float | None]:
    figures: dict[str, float | None] = {}
    for key in TRACKED:
        values = [row[key] for row in rounds[-CLOSING_ROUNDS:]]
        figures |= {key: values[-1], f"{key}_last_5": None if None in values else fmean(values)}
    return figures


def server_costs(rounds: Rounds) -> dict[str, float | None]:
    """Unknown if the run began under a release that did not measure them."""
    seconds, stored = (
        [row.get(key) for row in rounds] for key in ("server_seconds", "server_storage_bytes")
    )
    return {
        "server_seconds": None if None in seconds else sum(filter(None, seconds)),
        "server_storage_bytes": None if None in stored else max(filter(None, stored), default=0),
    }


def backdoor_lifespan(rounds: Rounds, attack_stop: int | None) -> dict[str, int | bool | None]:
    """Neurotoxin's measure: from the stop to the last round in which the backdoor mostly works."""
    last = rounds[-1]
    if attack_stop is None or last["round"] <= attack_stop or last["attack_success_rate"] is None:
        return {"backdoor_lifespan": None, "backdoor_outlasted_run": None}
    alive = [row["round"] for row in rounds if (row["attack_success_rate"] or 0) > _ALIVE_ABOVE]
    end = max([attack_stop, *alive])
    return {"backdoor_lifespan": end - attack_stop, "backdoor_outlasted_run": end == last["round"]}
