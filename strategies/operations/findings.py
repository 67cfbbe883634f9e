"""What became of one site in one round."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

# "admitted" and "excluded" are the operator's doing; "absent" sent no reply, or an error;
# "skipped" was valid, in a round that too few answered.
Outcome = Literal["accepted", "rejected", "invalid", "absent", "skipped", "admitted", "excluded"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
UNJUDGED: tuple[Outcome, ...] = ("absent", "skipped")


@dataclass(frozen=True)
class Finding:
    node_id: int
    decision: Outcome
    reason: str
    evidence: dict[str, float] = field(default_factory=dict)
    replied: bool = True

    @property
    def counts(self) -> bool:
        return self.decision in ("accepted", "admitted")

    @property
    def judged(self) -> bool:
        return self.decision not in UNJUDGED


def is_cut(evidence: Mapping[str, float]) -> bool:
    """Whether less than half of an accepted update counts."""
    return evidence.get("scale", 1) < 0.5


def is_setback(decision: Outcome, evidence: Mapping[str, float]) -> bool:
    """Whether the operator should hear of it."""
    return decision != "accepted" or is_cut(evidence)
