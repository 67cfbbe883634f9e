"""Where verdicts meet the truth. Positive means malicious."""

from collections import Counter
from collections.abc import Collection, Iterable

from strategies.round import Verdict


class Detection:
    """Counts verdicts over any number of rounds."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[bool, bool]] = Counter()

    def add(self, verdicts: Iterable[Verdict], attackers: Collection[int]) -> None:
        self._counts.update((each.node_id in attackers, not each.accepted) for each in verdicts)

    def rates(self) -> dict[str, float | None]:
        caught, missed = self._counts[True, True], self._counts[True, False]
        wronged, cleared = self._counts[False, True], self._counts[False, False]
        return {
            "detection_accuracy": _share(caught + cleared, self._counts.total()),
            "false_positive_rate": _share(wronged, wronged + cleared),
            "false_negative_rate": _share(missed, missed + caught),
        }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
