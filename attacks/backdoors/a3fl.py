"""A backdoor whose trigger is made to survive unlearning."""

import copy
from dataclasses import replace
from functools import partial

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from attacks.backdoors.backdoor import Share
from attacks.backdoors.learning import (
    ONE_LEARNER,
    LearnedBackdoor,
    at_rest,
    descent,
    on_device,
    some,
)
from attacks.backdoors.triggers import square
from attacks.turn import Memory, Turn
from workloads.datasets import Dataset, Samples
from workloads.training import classification_loss

Judges = list[tuple[float, nn.Module]]  # models that the trigger must fool, each with its weight


class A3FL(LearnedBackdoor):
    """Fit a patch that works on the global model, and on a copy that was trained to ignore it."""

    name = "a3fl"
    citation = "Zhang et al., NeurIPS 2023"
    deviations = (
        ONE_LEARNER,
        "The authors spend about 1,200 local epochs on the patch in each round. For their counts, "
        "set passes=200, unlearning-epochs=5, step=0.0025 and samples to a client's size.",
        "The patch starts grey and stays between black and white. Theirs stays within 2 "
        "deviations of the mean, which is about the same on CIFAR-10.",
        "The copy's weight is its parameters' cosine similarity to the global model's. The "
        "authors' code compares leftover gradients of layers named conv, which few models have.",
    )
    keeps_originals = False

    target: NonNegativeInt = 2
    """The class that the trigger selects."""
    poison_fraction: Share = 0.25
    """The share of each batch that is triggered."""
    passes: PositiveInt = 3
    """Passes over the samples that fit the patch, in each round."""
    unlearning_epochs: PositiveInt = 1
    """Epochs in which a new copy learns to ignore the patch, before each pass but the first."""
    balance: NonNegativeFloat = 0.01
    """The paper's lambda: the weight of the copy's loss."""
    step: Share = 0.02
    """One step's size, as a share of the range from black to white."""

    def stamp(self, inputs: Tensor, dataset: Dataset, memory: Memory) -> Tensor:
        black, white = dataset.black.to(inputs), dataset.white.to(inputs)
        patch = black + (white - black) * self._patch(dataset, memory).to(inputs)
        return torch.where(square(dataset).to(inputs.device), patch, inputs)

    def learn(self, turn: Turn) -> Memory:
        data, dataset = some(turn.data, self.samples, turn), turn.dataset

        def loss(patch: Tensor, batch: Samples, judges: Judges) -> Tensor:
            wanted = self.labelled(self.stamp(batch.inputs, dataset, {"patch": patch}), dataset)
            losses = [weight * classification_loss(model, wanted) for weight, model in judges]
            return torch.stack(losses).sum()

        patch = self._patch(dataset, turn.memory)
        for number in range(self.passes):
            judges = [(1.0, at_rest(turn.model))]
            if number and self.balance:
                judges.append(self._unlearned(data, patch, turn))
            for batch in on_device(turn.using(epochs=1).batches(data), turn):
                way = descent(patch, partial(loss, batch=batch, judges=judges))
                patch = (patch + self.step * way).clamp(0, 1)
        return {"patch": patch}

    def _unlearned(self, data: Samples, patch: Tensor, turn: Turn) -> tuple[float, nn.Module]:
        defender = replace(turn, model=copy.deepcopy(turn.model)).using(
            0.01, self.unlearning_epochs, optimizer="sgd", momentum=0.9, weight_decay=5e-4
        )
        truthful = Samples(self.stamp(data.inputs, turn.dataset, {"patch": patch}), data.labels)
        defender.train(defender.batches(truthful))
        similarity = cosine_similarity(defender.coordinates.vector(), turn.start, dim=0)
        return self.balance * float(similarity), at_rest(defender.model)

    def _patch(self, dataset: Dataset, memory: Memory) -> Tensor:
        """From 0 for black to 1 for white."""
        return memory.get("patch", torch.full(dataset.input_shape, 0.5))
