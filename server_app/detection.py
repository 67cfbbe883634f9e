"""Where verdicts meet the truth. Positive means malicious; absence is neither."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from strategies.operations.findings import UNJUDGED


def detection_rates(verdicts: Iterable[Mapping[str, Any]]) -> dict[str, float | None]:
    counts = Counter(
        (row["malicious"], row["accepted"]) for row in verdicts if row["decision"] not in UNJUDGED
    )
    caught, missed = counts[True, False], counts[True, True]
    wronged, cleared = counts[False, False], counts[False, True]
    return {
        "detection_accuracy": _share(caught + cleared, counts.total()),
        "false_positive_rate": _share(wronged, wronged + cleared),
        "false_negative_rate": _share(missed, missed + caught),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
