"""Checks a reply's weight and metrics, which Flower's strategies take on trust."""

from collections import Counter
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import TypeGuard

from strategies.replies.reply import InvalidReply, Reply, quote

# Within these limits, weights times values neither overflow nor vanish.
MIN_WEIGHT, MAX_WEIGHT = 1e-12, 1e15
MAX_METRIC = 1e100

Form = tuple[str, ...]


def check_numbers(reply: Reply) -> None:
    if reply.weight is None:
        raise InvalidReply("missing weight (sample count)")
    if not _is_number(reply.weight) or not MIN_WEIGHT <= reply.weight <= MAX_WEIGHT:
        raise InvalidReply(
            f"weight {quote(reply.weight)} is not a positive number up to {MAX_WEIGHT:g}"
        )
    for key, value in reply.metrics.items():
        values = value if isinstance(value, list) else [value]
        if any(_is_number(each) and not abs(each) <= MAX_METRIC for each in values):
            raise InvalidReply(f"metric {quote(key)} is NaN, infinite or overflowing")


class UsualForm:
    """Finds replies whose metrics differ in names or types from those of most replies."""

    def __init__(self) -> None:
        self.last: Form = ()

    def faults(self, replies: Sequence[Reply]) -> Iterator[tuple[int, str]]:
        forms = [_form(reply) for reply in replies]
        votes = Counter(forms)
        # A tie goes to the previous round's form, then to the simpler one.
        usual = min(
            votes,
            key=lambda form: (-votes[form], form != self.last, len(form), form),
            default=self.last,
        )
        self.last = usual
        for position, form in enumerate(forms):
            if form != usual:
                odd = quote(sorted(set(form) ^ set(usual)))
                yield position, f"metrics or records differ from most replies in {odd}"


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool)


def _form(reply: Reply) -> Form:
    def kind(value: object) -> str:
        if isinstance(value, list):
            return f"list of {len(value)}"
        return "number" if _is_number(value) else type(value).__name__

    metrics = (f"{key} ({kind(value)})" for key, value in reply.metrics.items())
    return (*sorted(metrics), *(f"record {name}" for name in reply.records))
