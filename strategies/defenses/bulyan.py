"""Bulyan."""

from typing import Annotated, Literal

import torch
from pydantic import SerializeAsAny
from torch import Tensor

from strategies.defense import Defense, Filter, rule_named
from strategies.defenses.bounded import Bounded
from strategies.defenses.krum import krum_scores
from strategies.parts.geometry import sorted_blocks, squared_distances
from strategies.round import Decision, Round


class AroundMedian(Defense):
    """For each coordinate, the mean of the values nearest to the median, without `drop`."""

    drop: int

    def decide(self, round: Round) -> Decision:
        keep = max(1, len(round) - self.drop)
        update = torch.cat([_around_median(each, keep) for each in sorted_blocks(round.updates)])
        return Decision(round.same_verdict(True, "valid"), round.weights, update=update)


def _around_median(ordered: Tensor, keep: int) -> Tensor:
    count = ordered.shape[1]
    twice_median = (ordered[:, (count - 1) // 2] + ordered[:, count // 2])[:, None]
    # The nearest values are neighbours. Their window moves up while that brings in a nearer one.
    ends = ordered[:, : count - keep] + ordered[:, keep:]
    first = (ends < twice_median).sum(dim=1, keepdim=True)
    return ordered.gather(1, first + torch.arange(keep)).mean(dim=1)


class Bulyan(Bounded, Filter):
    """Picks n - 2f updates with Krum, then averages each coordinate's n - 4f central values."""

    name = "bulyan"
    citation = "El Mhamdi, Guerraoui and Rouault, ICML 2018"
    needs = "n >= 4f + 3"
    deviations = (
        "Clients that Krum does not pick count as rejected.",
        "The last picks, for which n - f - 2 is below 1, go by the nearest neighbour. Of equal "
        "scores, the one that was lower in the first scoring wins.",
        "Flower scores once, where the paper scores again after each pick. selection=once agrees "
        "with Flower.",
    )
    per_attacker = 4
    spare = 3

    rule: Annotated[SerializeAsAny[Defense] | None, rule_named("fedavg")] = None  # type: ignore[assignment]
    """A rule in place of the second stage."""
    selection: Literal["iterated", "once"] = "iterated"
    """Whether Krum scores again after each pick."""

    def decide(self, round: Round) -> Decision:
        assumed = self.assumed(len(round))
        staged = self.model_copy(update={"rule": self.rule or AroundMedian(drop=2 * assumed)})
        if reason := self.hopeless(round):
            return staged.aggregate(round, round.same_verdict(False, reason))
        distances = squared_distances(round.updates)
        scores = krum_scores(distances, assumed)
        waiting = scores.argsort(stable=True).tolist()
        for _ in range(len(round) - 2 * assumed):
            iterated = self.selection == "iterated"
            now = (
                krum_scores(distances[waiting][:, waiting], assumed)
                if iterated
                else scores[waiting]
            )
            waiting.pop(int(now.argmin()))
        picked = torch.ones(len(round), dtype=torch.bool)
        picked[waiting] = False
        reason = (
            f"{{not}}among the {int(picked.sum())} that Krum picks, with a first score of {{score}}"
        )
        return staged.aggregate(round, round.verdicts(picked, scores, reason))
