"""Sieve's decision on a round."""

from dataclasses import replace
from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from strategies.defense import Filter
from strategies.log import logger
from strategies.options import Spaced
from strategies.parts.geometry import norms, shrinkage
from strategies.round import Decision, Round
from strategies.sieve import reasons
from strategies.sieve.evidence import Evidence
from strategies.sieve.kinds import KINDS, LASTING, ONCE, PARTS, Name, Step, columns
from strategies.sieve.lengths import usual_length
from strategies.sieve.pace import is_calm, pace
from strategies.sieve.records import cohort_of, forget_the_absent, recorded, rounds_served
from strategies.sieve.statistics import bounded_buffers
from strategies.sieve.trust import probation, taper

# One attacker among those who teach the fingerprints would hide its kind, so any doubt bars it.
_ORDINARY = 0.4
# That doubt does not rest on fingerprints: honest sites with like data look more alike once barred.
_UNWHITENED = columns("length", "contradiction", "opposition", "concentration", "copying")
# Two honest sites that share a class stay alike for good, so likeness must not taper them.
_TAPERING = torch.tensor([name != "likeness" for name in KINDS])
_MOST_SIZE = 4  # times the median, for every claim but the largest


class Sieve(Filter):
    """Weighs eight kinds of evidence against the federation's own standard, and clips the rest.

    It needs no model, no data, no count of attackers and no warm-up, and it can reject nobody.
    """

    name = "sieve"
    citation = "This project; docs/sieve.md explains it"
    needs = "fewer attackers than honest clients"
    deviations = ("With fewer than three replies it only clips.",)

    tolerance: PositiveFloat = 1.0
    """A factor on all limits. Above 1, fewer clients are rejected."""
    clip: float = Field(2.0, ge=1)
    """The longest update, as a multiple of the usual one. A suspect's bound falls towards 1. The
    pace's bounds grow with it."""
    without: Annotated[tuple[Literal[Name, Step], ...], Spaced] = ()
    """Kinds of evidence to leave out, or history, probation, taper or pace, with spaces between."""

    def decide(self, round: Round) -> Decision:
        round, state = _with_capped_claims(round), self._state
        if len(round) < 3:
            return self._clip_only(round)
        first, cohort = not state, cohort_of(round.node_ids, state)
        evidence = Evidence(round, cohort, state)
        if first:
            unused = {*self.without, *evidence.missing}
            active = (name for name in PARTS if name not in unused)
            logger.info("Sieve weighs this evidence: %s", ", ".join(active))

        now = evidence.deviations * torch.tensor([name not in self.without for name in KINDS])
        records = recorded(round.node_ids, now * ("history" not in self.without), state)
        seen = torch.stack([now, records], dim=1)
        shares = seen.clamp_min(0) / torch.stack([ONCE, LASTING]) / self.tolerance
        suspicion = _total(shares)
        accepted = suspicion < 1
        evidence.learn(accepted, ordinary=_total(shares[..., _UNWHITENED]) < _ORDINARY)

        admitted = torch.tensor([node in round.admitted for node in round.node_ids])
        doubt = suspicion.masked_fill(admitted, 0).clamp_max(1)
        slack = self.clip - (self.clip - 1) * doubt
        on_trial = ~evidence.holders * ("probation" not in self.without)
        held_back = probation(doubt * on_trial, rounds_served(round, state))
        tapering = shares * _TAPERING
        tapered = taper(_total(tapering) * ~admitted * ("taper" not in self.without))
        bounds = slack * evidence.usual_lengths
        scales = held_back.minimum(tapered) * shrinkage(evidence.lengths, bounds)
        kept = accepted | admitted
        slowed, calm = 1.0, is_calm(kept, state)
        if "pace" not in self.without:
            slowed = pace(
                round, kept, scales, state, clip=self.clip, sampled=cohort.sampled, calm=calm
            )
        forget_the_absent(round, state)

        def reason(row: int) -> str:
            if tapered[row] < held_back[row] and accepted[row]:
                return reasons.accepted(suspicion[row], "tapered", tapering[row], seen[row])
            if accepted[row]:
                hold = "on probation" if held_back[row] < 1 else None
                return reasons.accepted(suspicion[row], hold, shares[row], seen[row])
            return reasons.rejected(suspicion[row], shares[row], seen[row])

        def in_full(row: int) -> str:
            notes = reasons.excuse(evidence.excused[row]) + reasons.slowing(slowed, calm=calm)
            return reason(row) + (notes if accepted[row] else "")

        verdicts = round.verdicts(accepted, suspicion, in_full)
        decision = self.aggregate(round, verdicts, scales=slowed * scales)
        return replace(decision, buffers=bounded_buffers(round, decision, self.clip))

    def _clip_only(self, round: Round) -> Decision:
        lengths = norms(round.updates)
        least = lengths.where(lengths > 0, lengths.max()).min()  # an idle site stops nobody
        usual = least.maximum(usual_length(self._state)) if self._state else least
        verdicts = round.same_verdict(True, "too few replies to compare, so it is only clipped")
        return self.aggregate(round, verdicts, scales=shrinkage(lengths, self.clip * usual))


def _total(shares: Tensor) -> Tensor:
    """From [n, 2, kinds]: all kinds together, for the update or the record, whichever is more."""
    return shares.norm(dim=2).amax(dim=1)


def _with_capped_claims(round: Round) -> Round:
    """One site may hold half of the data. Several claims that dwarf the rest are not believed."""
    capped = round.sizes.clamp_max(_MOST_SIZE * round.sizes.median())
    doubted = round.claimed & (torch.arange(len(round)) != round.sizes.argmax())
    return replace(round, sizes=torch.where(doubted, capped, round.sizes))
