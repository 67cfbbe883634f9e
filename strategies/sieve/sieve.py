"""Sieve's decision on a round."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import torch
from pydantic import BeforeValidator, Field, PositiveFloat
from torch import Tensor

from strategies.defense import Filter
from strategies.log import logger
from strategies.parts.geometry import norms, shrinkage
from strategies.round import Decision, Round
from strategies.sieve import geometry, kinship
from strategies.sieve.calibration import Cohort, deviations
from strategies.sieve.fingerprints import Fingerprints, fingerprints, learn_covariances, sketches
from strategies.sieve.kinds import COLUMN, FLOORS, KINDS, LASTING, ONCE, Name
from strategies.sieve.records import cohort_of, recorded
from strategies.sieve.statistics import bounded_buffers

_COSINE_DRIFT = 0.25  # how far the usual cosine of a sample may lie from the federation's
_LONER = 0.4  # of the limits of likeness and echo
_MOST_ALLOWANCE = 0.7  # a large site's bound is at most twice the others'
_MOST_SHARE = 4  # times the median size, for every claim but the largest

LOG = None


def _names(given: Any) -> Any:
    return given.split() if isinstance(given, str) else given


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
    """The longest update, as a multiple of the usual one. A suspect's bound falls towards 1."""
    without: Annotated[tuple[Name | Literal["history"], ...], BeforeValidator(_names)] = ()
    """Kinds of evidence to leave out, or history, with spaces between."""

    def decide(self, round: Round) -> Decision:
        state, lengths = self._state, norms(round.updates)
        if len(round) < 3:
            return self._clip_only(round, lengths)
        first = "centre" not in state
        cohort, layers = cohort_of(round.node_ids, state), sketches(round, lengths)
        marks, allowance = (
            fingerprints(layers, state, round.seed),
            geometry.size_allowance(round, state),
        )
        values, cosines = self._measure(round, lengths, allowance, marks, cohort)
        if first:
            self._announce(values)

        # A model of few parameters has large cosines by chance.
        now, centre = deviations(values, FLOORS.clamp_min(len(round.model) ** -0.5), cohort, state)
        usual = centre[COLUMN["length"]].exp()
        for name in ("contradiction", "opposition"):  # the harm in these grows with the length
            now[:, COLUMN[name]] *= (lengths / usual / allowance.exp()).clamp(1, 20)
        now[:, [COLUMN[name] for name in self.without if name != "history"]] = 0
        records = recorded(round.node_ids, now * ("history" not in self.without), state)
        shares = torch.stack([now / ONCE, records / LASTING]).clamp_min(0) / self.tolerance
        scores = shares.norm(dim=2).amax(dim=0)
        accepted = scores < 1
        if LOG is not None:
            LOG.append((values - centre, now, torch.tensor(round.node_ids), scores))

        # A lone site that looks unusual must still teach the standard, or it would stay unusual.
        alone = shares[..., [COLUMN["likeness"], COLUMN["echo"]]].amax(dim=(0, 2)) < _LONER
        learn_covariances(layers, accepted | alone & (shares[0, :, COLUMN["length"]] < 0.5), state)
        kinship.remember(round.node_ids, marks.prints, state)
        if accepted.any():
            geometry.learn_trend(lengths[accepted], round.weights[accepted], state)
            typical = cosines[accepted].median()
            state["cosine"] = typical.lerp(state.get("cosine", typical), 0.5)

        if first:  # with no earlier round to go by, a majority could set any length
            usual = usual.minimum(
                norms(round.model).maximum(
                    4 * lengths[lengths > 0].min() if lengths.any() else usual
                )
            )
            state["centre"][COLUMN["length"]] = usual.clamp_min(1e-30).log()
        slack = self.clip - (self.clip - 1) * scores.clamp_max(1)
        scales = shrinkage(lengths, usual * slack * allowance.clamp(0, _MOST_ALLOWANCE).exp())
        verdicts = round.verdicts(
            accepted,
            scores,
            lambda row: _reason(shares[:, row], now[row], records[row], scales[row]),
        )
        decision = self.aggregate(_with_capped_claims(round), verdicts, scales=scales)
        return replace(decision, buffers=bounded_buffers(round, decision, self.clip))

    def _measure(
        self, round: Round, lengths: Tensor, allowance: Tensor, marks: Fingerprints, cohort: Cohort
    ) -> tuple[Tensor, Tensor]:
        """Each kind's values, [n, kinds], with NaN where it has none; and the usual cosines."""
        cosines = kinship.usual_cosines(marks.prints, cohort.peers)
        if cohort.sampled and (known := self._state.get("cosine")) is not None:
            cosines = cosines.clamp(known - _COSINE_DRIFT, known + _COSINE_DRIFT)
        contradiction = geometry.contradiction(round)
        measured: dict[Name, Tensor | None] = {
            "length": lengths.clamp_min(1e-30).log() - allowance,
            "contradiction": contradiction,
            "inflation": None if contradiction is None else -contradiction,
            "opposition": geometry.opposition(round, lengths, cohort.peers),
            "novelty": marks.novelty,
            "focus": marks.focus,
            "likeness": kinship.likeness(marks.prints, cosines),
            "echo": kinship.echo(round.node_ids, marks.prints, self._state),
        }
        values = torch.full((len(round), len(KINDS)), torch.nan, dtype=torch.float64)
        for name, column in measured.items():
            if column is not None:
                values[:, COLUMN[name]] = column
        return values, cosines

    def _announce(self, values: Tensor) -> None:
        active = [
            name
            for name, column in COLUMN.items()
            if name not in self.without and (name == "echo" or values[:, column].isfinite().any())
        ]
        logger.info("Sieve weighs this evidence: %s", ", ".join(active))

    def _clip_only(self, round: Round, lengths: Tensor) -> Decision:
        verdicts = round.same_verdict(True, "too few replies to compare; only clipped")
        usual = self._state["centre"][COLUMN["length"]].exp() if self._state else lengths.min()
        return self.aggregate(
            round, verdicts, scales=shrinkage(lengths, self.clip * usual.maximum(lengths.min()))
        )


def _with_capped_claims(round: Round) -> Round:
    """One site may hold half of the data. Several claims that dwarf the rest are not believed."""
    capped = round.sizes.clamp_max(_MOST_SHARE * round.sizes.median())
    doubted = round.claimed & (torch.arange(len(round)) != round.sizes.argmax())
    return replace(round, sizes=torch.where(doubted, capped, round.sizes))


def _reason(shares: Tensor, now: Tensor, record: Tensor, scale: Tensor) -> str:
    once, lasting = shares.norm(dim=1).tolist()
    if max(once, lasting) < 1:
        clipped = f"; clipped to {scale:.0%} of its length" if scale < 1 else ""
        return f"suspicion {max(once, lasting):.2f} is below 1{clipped}"
    parts, seen = (shares[0], now) if once >= 1 else (shares[1], record)
    kinds = list(KINDS.values())
    signs = (
        f"{kinds[column].words} ({seen[column]:.1f} deviations)"
        for column in parts.argsort(descending=True)[:3].tolist()
        if parts[column] >= parts.max() / 3
    )
    subject = "its update" if once >= 1 else "over its recent rounds, its update"
    return f"suspicion {max(once, lasting):.2f} is not below 1: {subject} {', and '.join(signs)}"
