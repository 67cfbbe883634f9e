"""Holds a decision to its contract, since the defense may be a user's own."""

import torch

from strategies.defense import Defense
from strategies.round import Decision, Round


class UnsoundDefense(ValueError):
    """Its message says all: the traceback leads through none of the user's code."""


def require_sound(decision: Decision, round: Round, defense: Defense) -> None:
    if fault := _fault(decision, round) or next(defense.state_faults(), None):
        raise UnsoundDefense(
            f"{type(defense).__name__}.decide, round {round.number}: {fault}. "
            "fedsieve.check_defense tests a defense on many kinds of round."
        )


def _fault(decision: Decision, round: Round) -> str | None:
    if not isinstance(decision, Decision):
        kind = type(decision).__name__
        return f"it must return a Decision, such as self.aggregate(round, verdicts), not a {kind}"
    if tuple(each.node_id for each in decision.verdicts) != round.node_ids:
        return "it must give one verdict for each of round.node_ids, in that order"
    if not (accepted := len(decision.accepted_rows)):
        return None
    for name, length, each in (
        ("weights", accepted, "accepted client"),
        ("scales", accepted, "accepted client"),
        ("update", len(round.model), "parameter"),
        ("noise", len(round.model), "parameter"),
    ):
        value = getattr(decision, name)
        if value is None and name != "weights":
            continue
        if not isinstance(value, torch.Tensor) or value.shape != (length,):
            return f"{name} must be a tensor of {length} values, one for each {each}"
    if not (decision.weights.min() >= 0 and 0 < decision.weights.sum() < torch.inf):
        return "weights must be finite, none negative and some positive"
    return None
