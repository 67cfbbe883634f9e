"""Norm clipping."""

from pydantic import PositiveFloat

from strategies.defense import Defense
from strategies.parts.geometry import norms, shrinkage
from strategies.round import Decision, Round


class NormClip(Defense):
    """Shrinks each update to at most a bound, then averages."""

    name = "norm-clip"
    citation = "Sun et al., arXiv 1911.07963"
    deviations = ("The paper's bound is fixed. By default ours follows the round.",)

    bound: PositiveFloat | None = None
    """By default the lower median of the norms; behind a filter, of the accepted clients'."""

    def decide(self, round: Round) -> Decision:
        lengths = norms(round.updates)
        # torch takes the lower of the middle pair, so one of two clients cannot raise the bound.
        bound = self.bound or lengths.median().item()

        def reason(row: int) -> str:
            state = "clipped to" if lengths[row] > bound else "within"
            return f"norm {{score}} is {state} {bound:.4g}"

        verdicts = round.verdicts(lengths >= 0, lengths, reason)
        return Decision(verdicts, round.weights, scales=shrinkage(lengths, bound))
