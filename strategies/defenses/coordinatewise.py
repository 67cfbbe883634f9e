"""Rules that treat each coordinate alone (Yin et al., ICML 2018). Sizes play no part."""

from math import floor

from pydantic import Field

from strategies.defense import Defense
from strategies.parts.geometry import middle_mean
from strategies.round import Decision, Round


class Median(Defense):
    """The median of each coordinate; for an even count, the mean of the middle pair."""

    name = "median"

    def decide(self, round: Round) -> Decision:
        return _trim(round, (len(round) - 1) // 2)


class TrimmedMean(Defense):
    """The mean of each coordinate without its floor(fraction * n) lowest and highest values."""

    name = "trimmed-mean"

    fraction: float = Field(0.2, ge=0, lt=0.5)

    def decide(self, round: Round) -> Decision:
        cut = floor(self.fraction * len(round) + 1e-9)  # 0.29 * 100 is 28.999... in floats
        return _trim(round, min(cut, (len(round) - 1) // 2))


def _trim(round: Round, cut: int) -> Decision:
    verdicts = round.same_verdict(True, "valid; extremes are cut coordinate by coordinate")
    return Decision(verdicts, round.weights, update=middle_mean(round.updates, cut))
