"""SafeFL (Dou et al., AsiaCCS 2025, arXiv 2505.09110)."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
import torch
from pydantic import Field, SerializeAsAny, model_validator
from torch import Tensor

from strategies.defense import Filter
from strategies.network import Network
from strategies.options import one_of
from strategies.parts.clustering import CLUSTERINGS, Clustering, KMeans, Mask, MeanShift
from strategies.parts.geometry import embed
from strategies.parts.scoring import Probes, Scores, judge, score
from strategies.parts.syngen import SYNGENS, SynGen, check_second_derivative
from strategies.round import Decision, Round, Verdict


class SafeFL(Filter):
    """Judge clients by their loss on data synthesised from the first global models.

    Until `trajectory_length` global models are known, the largest cluster of local models is
    accepted. Then `variant="cl"` accepts the largest cluster of losses, and `variant="ml"`
    accepts losses up to the median and weighs them by their inverse.
    """

    runs_model = True

    variant: Literal["cl", "ml"] = "cl"
    trajectory_length: int = Field(25, ge=2)
    synthetic_size: int = Field(100, ge=2)
    warmup_clustering: Annotated[
        SerializeAsAny[Clustering], one_of("clustering", CLUSTERINGS, "kmeans")
    ] = KMeans()
    loss_clustering: Annotated[
        SerializeAsAny[Clustering], one_of("clustering", CLUSTERINGS, "meanshift")
    ] = MeanShift()
    syngen: Annotated[SerializeAsAny[SynGen], one_of("SynGen", SYNGENS, "adam")] = SynGen()

    @model_validator(mode="after")
    def _steps_fit(self) -> Self:
        if self.syngen.span(self.trajectory_length) >= self.trajectory_length:
            raise ValueError(
                f"syngen.steps must be below trajectory_length, {self.trajectory_length}."
            )
        return self

    def rehearse(self, network: Network) -> None:
        super().rehearse(network)
        check_second_derivative(network)

    def decide(self, round: Round) -> Decision:
        if "inputs" not in self._state:
            self._follow(round)
        if "inputs" not in self._state:
            return self.aggregate(round, self._cluster_models(round))
        probes = Probes(self._state["inputs"], self._state["labels"])
        losses = score(round, probes, "loss", batch_statistics=True)
        if self.variant == "cl":
            return self.aggregate(round, judge(round, losses, "loss", self._in_largest_cluster))
        inverse = torch.from_numpy(1 / np.nan_to_num(losses, nan=1e12).clip(1e-12, 1e12))
        reweighted = replace(round, sizes=inverse, claimed=torch.zeros_like(round.claimed))
        return self.aggregate(reweighted, judge(round, losses, "loss", _up_to_median))

    def synthetic_inputs(self, network: Network) -> Tensor | None:
        return self._state.get("inputs")

    def _follow(self, round: Round) -> None:
        """Record the global model; trade the finished trajectory for the synthetic data."""
        self._state[f"trajectory.{len(self._state)}"] = round.model.clone()
        if len(self._state) == self.trajectory_length:
            trajectory = torch.stack(
                [self._state[f"trajectory.{i}"] for i in range(len(self._state))]
            )
            probes, distances = self.syngen.synthesize(round, trajectory, self.synthetic_size)
            self._state = {**probes._asdict(), "distances": distances}

    def _cluster_models(self, round: Round) -> list[Verdict]:
        members = self.warmup_clustering.largest(embed(round.updates))
        cluster = f"the largest cluster of models ({members.sum()} of {len(round)})"
        return [
            Verdict(node_id, member, None, f"warm-up: {'in' if member else 'outside'} {cluster}")
            for node_id, member in zip(round.node_ids, members.tolist(), strict=True)
        ]

    def _in_largest_cluster(self, losses: Scores) -> tuple[Mask, str]:
        members = self.loss_clustering.largest(losses[:, None])
        low, high = losses[members].min(), losses[members].max()
        return members, f"in the largest cluster, {low:.7g} to {high:.7g}"


def _up_to_median(losses: Scores) -> tuple[Mask, str]:
    median = np.median(losses)
    return losses <= median, f"at most the median, {median:.7g}"
