"""Where verdicts meet the truth. Positive means malicious; absence is neither."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from strategies.operations.findings import UNJUDGED

Verdicts = Iterable[Mapping[str, Any]]


def detection_rates(verdicts: Verdicts) -> dict[str, float | None]:
    counts = Counter((row["malicious"], row["accepted"]) for row in _judged(verdicts))
    caught, missed = counts[True, False], counts[True, True]
    wronged, cleared = counts[False, False], counts[False, True]
    attacked = caught + missed > 0
    return {
        "detection_accuracy": _share(caught + cleared, counts.total()),
        "false_positive_rate": _share(wronged, wronged + cleared),
        "false_negative_rate": _share(missed, missed + caught),
        "true_positive_rate": _share(caught, caught + missed),
        "true_negative_rate": _share(cleared, cleared + wronged),
        "precision": _share(caught, caught + wronged) if attacked else None,
        "recall": _share(caught, caught + missed),
        "f1": _share(2 * caught, 2 * caught + wronged + missed) if attacked else None,
    }


def rejection_rates(verdicts: Verdicts, clients: int) -> list[float | None]:
    """For each client, the share of its replies that were rejected."""
    counts = Counter((row["node_id"], row["accepted"]) for row in _judged(verdicts))
    return [
        _share(counts[client, False], counts[client, False] + counts[client, True])
        for client in range(clients)
    ]


def _judged(verdicts: Verdicts) -> Verdicts:
    return (row for row in verdicts if row["decision"] not in UNJUDGED)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
