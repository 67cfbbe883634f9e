"""Norm clipping (Sun et al., 2019)."""

import torch
from pydantic import PositiveFloat

from strategies.defense import Defense
from strategies.round import Decision, Round, Verdict


class NormClip(Defense):
    """Shrink each update to at most `bound`, by default the round's median norm, then average."""

    name = "norm-clip"

    bound: PositiveFloat | None = None

    def decide(self, round: Round) -> Decision:
        norms = torch.linalg.vector_norm(round.updates, dim=1).double()
        # torch takes the lower of the middle pair, so one of two clients cannot raise the bound.
        bound = self.bound or norms.median().item()
        verdicts = [
            Verdict(
                node_id,
                True,
                norm,
                f"norm {norm:.4g} is {'clipped to' if norm > bound else 'within'} {bound:.4g}",
            )
            for node_id, norm in zip(round.node_ids, norms.tolist(), strict=True)
        ]
        return Decision(
            verdicts, round.weights, scales=torch.where(norms > bound, bound / norms, 1)
        )
