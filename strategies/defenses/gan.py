"""GAN authentication."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt, SerializeAsAny, model_validator
from torch import Tensor

from strategies.defense import Defense, Filter, rule_named
from strategies.defenses.clipping import NormClip
from strategies.defenses.krum import MultiKrum
from strategies.network import Network
from strategies.options import Spaced
from strategies.parts.clustering import Mask, k_means
from strategies.parts.generator import Generator
from strategies.parts.scoring import Metric, Scores, judge, score
from strategies.round import Decision, Round, Verdict

Variant = Literal["fixed", "clustered", "mean", "median", "mixed-1", "mixed-2"]


def _worst_of_best_cluster(costs: Scores) -> float:
    labels = k_means(costs[:, None], 2, restarts=20)
    return costs[labels == labels[costs.argmin()]].max()


# The highest cost that passes. A cost is a loss, or an accuracy negated.
_THRESHOLDS: dict[str, Callable[[Scores], Any]] = {
    "clustered": _worst_of_best_cluster,
    "mean": np.mean,
    "median": np.median,
    "mixed-1": lambda costs: min(np.mean(costs), np.median(costs)),
    "mixed-2": lambda costs: (np.mean(costs) + np.median(costs)) / 2,
}


class GanAuth(Filter):
    """Judges clients on samples from a generator that is trained against the global model.

    The generator needs a sound global model. `warmup` says where it comes from: `"robust"`
    aggregates with `warmup_rule` for `warmup_rounds`, `"trusted"` accepts only the `trusted`
    nodes for that long, and `"pretrained"` takes the initial model as it is.
    """

    citation = "Zafar, Teixeira and Toor, arXiv 2503.20884, version 1"
    needs = "the model, with float inputs of about unit scale"
    deviations = (
        "The defaults are far cheaper than the template in the authors' code, which is "
        "generator.steps=10000,generator.lr=1e-5,generator.batch_size=128,"
        "generator.samples_per_class=1000.",
        "The generator's weights carry over between rounds, and it trains during the warm-up too. "
        "For inputs above 32,768 values its last hidden layer narrows, to bound its memory.",
        "The paper does not say whether its adaptive variants use the loss or the accuracy, nor "
        "which rule guards the warm-up.",
        "Each client is scored with its own BatchNorm statistics.",
        "Every variant but fixed splits each round, so it rejects honest clients when nobody "
        "attacks.",
    )
    runs_model = True

    variant: Variant = "mixed-1"
    metric: Metric | None = None
    """By default the loss, and the accuracy for gan-fixed."""
    threshold: NonNegativeFloat | None = None
    """For gan-fixed; by default an accuracy of 0.8."""
    warmup: Literal["robust", "trusted", "pretrained"] = "robust"
    """Where a sound global model comes from. pretrained filters from round 1."""
    warmup_rounds: PositiveInt = 20
    """The length of a robust or trusted warm-up."""
    warmup_rule: Annotated[SerializeAsAny[Defense], rule_named("multi-krum")] = MultiKrum(
        rule=NormClip()
    )
    """The rule of a robust warm-up."""
    trusted: Annotated[tuple[int, ...], Spaced] = ()
    """The node ids that count in a trusted warm-up, with spaces between."""
    generator: Generator = Generator()

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if (self.warmup == "trusted") != bool(self.trusted):
            raise ValueError("warmup='trusted' and trusted=(node ids) go together: give both.")
        if self.variant != "fixed" and self.threshold is not None:
            raise ValueError(
                "Only the 'fixed' variant takes a threshold; the others find their own."
            )
        if self.variant == "fixed" and self._metric == "loss" and self.threshold is None:
            raise ValueError("A fixed limit on the loss has no default: give threshold.")
        if self._metric == "accuracy" and (self.threshold or 0) > 1:
            raise ValueError("A threshold on accuracy is a share, such as 0.8.")
        return self

    def rehearse(self, network: Network) -> None:
        super().rehearse(network)
        network.require_float_inputs()

    def decide(self, round: Round) -> Decision:
        assert round.network is not None
        random, weights = round.generator(), dict(self._state)
        rounds_seen = weights.pop("rounds", torch.tensor(0)) + 1
        weights = weights or self.generator.initial_weights(round.network, random)
        weights = self.generator.train(weights, round, random)
        self._state = {**weights, "rounds": rounds_seen}

        if self.warmup == "pretrained" or rounds_seen > self.warmup_rounds:
            scores = score(round, self.generator.probes(weights, round.network), self._metric)
            return self.aggregate(round, judge(round, scores, self._metric, self.passes))
        if self.warmup == "robust":
            return self.warmup_rule.decide(round)
        verdicts = [
            Verdict(node_id, True, None, "warm-up: trusted")
            if node_id in self.trusted
            else Verdict(node_id, False, None, "warm-up: only trusted nodes count")
            for node_id in round.node_ids
        ]
        return self.aggregate(round, verdicts)

    def synthetic_inputs(self, network: Network) -> Tensor | None:
        weights = {key: value.to(network.device) for key, value in self._state.items()}
        return self.generator.probes(weights, network).inputs if weights else None

    def passes(self, scores: Scores) -> tuple[Mask, str]:
        """Which scores this variant accepts, and its test in words."""
        sign, bound = (1, "at most") if self._metric == "loss" else (-1, "at least")
        costs = sign * scores
        if self.variant == "fixed":
            limit = sign * (0.8 if self.threshold is None else self.threshold)
        else:
            # Rounding can put the mean of equal costs just below them all.
            limit = max(_THRESHOLDS[self.variant](costs), costs.min())
        return costs <= limit, f"{bound} the {self.variant} threshold, {sign * limit:.7g}"

    @property
    def _metric(self) -> Metric:
        return self.metric or ("accuracy" if self.variant == "fixed" else "loss")
