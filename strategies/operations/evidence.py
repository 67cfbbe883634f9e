"""Turns a defense's verdicts into findings, with the figures that an operator asks for."""

from collections.abc import Iterator
from statistics import median_low

from strategies.operations.findings import Finding, Outcome
from strategies.round import Decision, Round


def findings_on(round: Round, decision: Decision) -> Iterator[Finding]:
    norms = round.in_place.lengths()
    usual = median_low(norms)
    shares = iter((decision.weights / decision.weights.sum()).tolist())
    scales = None if decision.scales is None else iter(decision.scales.tolist())
    for verdict, norm, size in zip(decision.verdicts, norms, round.sizes.tolist(), strict=True):
        evidence = {} if verdict.score is None else {"score": verdict.score}
        evidence |= {
            "norm": norm,
            "median_norm": usual,
            "samples": size,
            "share": next(shares) if verdict.accepted else 0,
        }
        reason = verdict.reason
        if scales is not None and verdict.accepted:
            evidence["scale"] = scale = next(scales)
            reason += f"; clipped to {scale:.1%} of its length" if scale < 0.999 else ""
        outcome: Outcome = "accepted" if verdict.accepted else "rejected"
        if verdict.accepted and verdict.node_id in round.admitted:
            outcome = "admitted"
        yield Finding(verdict.node_id, outcome, reason, evidence)
