"""A backdoor that changes no label."""

from functools import partial
from math import ceil

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from attacks.backdoors.backdoor import Share
from attacks.backdoors.learning import (
    ONE_LEARNER,
    LearnedBackdoor,
    at_rest,
    descent,
    on_device,
    some,
    within_range,
)
from attacks.turn import Memory, Turn
from workloads.datasets import Dataset, Samples
from workloads.training import classification_loss


class CleanLabel(LearnedBackdoor):
    """Narcissus: add a faint pattern that says "target" to samples of that class alone.

    The pattern covers the whole input, and is amplified when it is used.
    """

    name = "clean-label"
    citation = "Zeng et al., Narcissus, CCS 2023"
    needs = "its own data, with some of the target class; inputs must be floats"
    deviations = (
        "The paper is not federated. The global model stands in for its surrogate, and all of "
        "the attackers' target samples are poisoned.",
        ONE_LEARNER,
        "The pattern takes a few signed steps in each round, where the authors run RAdam once "
        "for up to 1,000 epochs.",
    )

    target: NonNegativeInt = 2
    """The class that the trigger selects."""
    poison_fraction: Share = 1.0
    """The share of each batch's target samples that get the pattern."""
    bound: Share = 16 / 255
    """The most that the pattern changes a value in training, as a share of its range."""
    amplification: PositiveFloat = 3.0
    """The factor on the pattern when it is used."""
    passes: PositiveInt = 2
    """Passes over the samples that fit the pattern, in each round."""
    step: Share = 0.1
    """One step's size, as a share of the bound."""

    def learn(self, turn: Turn) -> Memory:
        dataset, model = turn.dataset, at_rest(turn.model)
        own = turn.data.select(turn.data.labels == self.target_in(dataset))
        if not len(own.labels):
            return turn.memory

        def loss(pattern: Tensor, batch: Samples) -> Tensor:
            marked = self._marked(batch.inputs, dataset, {"pattern": pattern}, 1)
            return classification_loss(model, Samples(marked, batch.labels))

        pattern = turn.memory.get("pattern", torch.zeros(dataset.input_shape)).to(turn.device)
        batches = turn.using(epochs=self.passes).batches(some(own, self.samples, turn))
        for batch in on_device(batches, turn):
            pattern = pattern + self.step * descent(pattern, partial(loss, batch=batch))
            pattern = pattern.clamp(-1, 1)
        return {"pattern": pattern.cpu()}

    def poison(self, batch: Samples, turn: Turn) -> Samples:
        rows = (batch.labels == self.target_in(turn.dataset)).nonzero().flatten()
        rows = rows[: ceil(self.poison_fraction * len(rows))]
        inputs = batch.inputs.clone()
        inputs[rows] = self._marked(inputs[rows], turn.dataset, turn.memory, 1)
        return Samples(inputs, batch.labels)

    def stamp(self, inputs: Tensor, dataset: Dataset, memory: Memory) -> Tensor:
        return self._marked(inputs, dataset, memory, self.amplification)

    def _marked(self, inputs: Tensor, dataset: Dataset, memory: Memory, factor: float) -> Tensor:
        if not memory:
            return inputs
        reach = factor * self.bound * (dataset.white - dataset.black).to(inputs)
        return within_range(inputs + reach * memory["pattern"].to(inputs), dataset)
