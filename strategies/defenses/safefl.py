"""SafeFL."""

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
from strategies.parts.syngen import SYNGENS, SynGen
from strategies.parts.unrolling import check_second_derivative
from strategies.round import Decision, Round, Verdict


class SafeFL(Filter):
    """Judges clients by their loss on data synthesised from the first global models.

    Until `trajectory_length` global models are known, the largest cluster of local models is
    accepted. Then `variant="cl"` accepts the largest cluster of losses, and `variant="ml"`
    accepts losses up to the median and weighs them by their inverse.
    """

    citation = "Dou et al., AsiaCCS 2025, arXiv 2505.09110"
    needs = "the model, with float inputs and a second derivative"
    deviations = (
        "The default SynGen is not the printed one, whose plain descent on a tiny distance barely "
        "moves the data. The relative distance and Adam follow DynaFed (Pi et al., CVPR 2023), on "
        "which SynGen builds. syngen=literal is Algorithm 1 as printed: 5,000 iterations of SGD at "
        "0.1 on the raw distance, from unit noise, with an inner rate of 0.1.",
        "The synthetic inputs stay faint. A higher syngen.lr matches the trajectory more closely, "
        "but spreads the honest losses, and boosted attackers then hide among them.",
        "The paper leaves k and the bandwidth open. k-means takes the k with the best silhouette, "
        "and may find one cluster; otherwise a round without attackers would always lose honest "
        "clients. Of equally large clusters the tightest wins, and fewer than three clients are "
        "all accepted.",
        "The loss is soft cross-entropy. Synthesis and scoring use batch statistics in BatchNorm, "
        "and no dropout.",
        "SafeFL-ML's weights sum to 1. Equation 6 normalises over all clients but keeps half, "
        "which would shrink the model in every round. Rejecting half also caps its detection "
        "accuracy near 0.5 without attackers and 0.8 with 30%, below the paper's figures.",
        "Accepted clients count by size. The paper takes the plain mean, as rule.weighted=false "
        "does.",
    )
    runs_model = True

    variant: Literal["cl", "ml"] = "cl"
    trajectory_length: int = Field(25, ge=2)
    """Global models in the trajectory. Detection by loss starts in this round."""
    synthetic_size: int = Field(100, ge=2)
    """Synthetic samples. SynGen holds the activations of `steps` passes over them at once."""
    warmup_clustering: Annotated[
        SerializeAsAny[Clustering], one_of("clustering", CLUSTERINGS, "kmeans")
    ] = KMeans()
    """kmeans, meanshift (with bandwidth) or dbscan (with radius), on the local models."""
    loss_clustering: Annotated[
        SerializeAsAny[Clustering], one_of("clustering", CLUSTERINGS, "meanshift")
    ] = MeanShift()
    """The same choices, on the losses of safefl-cl."""
    syngen: Annotated[SerializeAsAny[SynGen], one_of("SynGen", SYNGENS, "adam")] = SynGen()
    """adam or literal."""

    @model_validator(mode="after")
    def _steps_fit(self) -> Self:
        if self.syngen.span(self.trajectory_length) >= self.trajectory_length:
            raise ValueError(
                f"syngen.steps must be below trajectory_length, {self.trajectory_length}."
            )
        return self

    def rehearse(self, network: Network) -> None:
        super().rehearse(network)
        check_second_derivative(network, "SafeFL")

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
        return self.aggregate(round, judge(round, losses, "loss", _up_to_median), weights=inverse)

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
