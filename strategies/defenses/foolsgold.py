"""FoolsGold."""

import torch
from pydantic import PositiveFloat

from strategies.defense import Filter
from strategies.parts.geometry import cosines, gram, pardoned
from strategies.parts.layers import output_layer
from strategies.round import Decision, Round


class FoolsGold(Filter):
    """Weighs down clients whose summed updates of the output layer resemble another's."""

    name = "foolsgold"
    citation = "Fung, Yoon and Beschastnikh, RAID 2020"
    needs = "3 clients; stores one output layer for each client"
    deviations = (
        "The indicative features are the last weight matrix.",
        "The weights are divided by their sum, so that the step keeps its size.",
        "A client counts as rejected when its weight is 0.",
        "It cannot see a lone attacker, and it weighs down honest clients with similar data.",
    )
    min_clients = 3

    confidence: PositiveFloat = 1.0
    """The factor on the logit, kappa."""

    def decide(self, round: Round) -> Decision:
        keys = [f"history.{node}" for node in round.node_ids]
        for key, update in zip(keys, output_layer(round)[0].flatten(1), strict=True):
            self._state[key] = self._state.get(key, 0) + update
        if len(round) < self.min_clients:
            return self.stand_down(round)
        alike = pardoned(cosines(gram(torch.stack([self._state[key] for key in keys]))))
        unlike = torch.where(alike < 1 - 1e-9, 1 - alike, 0)
        shares = (unlike / unlike.max()).nan_to_num(0)
        logits = torch.where(shares == 1, 0.99, shares).logit()
        weights = (self.confidence * (logits + 0.5)).clamp(0, 1)
        verdicts = round.verdicts(
            weights > 0,
            alike,
            lambda row: f"likeness {{score}} to another's history gives weight {weights[row]:.3g}",
        )
        return self.aggregate(round, verdicts, weights=weights)
