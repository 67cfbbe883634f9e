"""The backdoor that the GAN paper tests."""

from math import ceil

from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor

from attacks.backdoors.backdoor import Backdoor, Share, joined
from attacks.backdoors.triggers import equal_signs, whitened
from attacks.turn import Memory, Turn
from workloads.datasets import Dataset


class TwoPhase(Backdoor):
    """Train on triggered copies of one class alone, then on those and the clean data together."""

    name = "backdoor"
    citation = "The GAN defense's paper (arXiv 2503.20884), appendix A-B4"
    needs = "its own data, with some of the source class"
    deviations = (
        "Each phase is half of an honest client's work, rounded up: the paper's 5 epochs where "
        "honest clients do its 10.",
        "Success is measured on the source class alone, as in the authors' code.",
        "An attacker without a sample of the source class trains honestly.",
    )

    source: NonNegativeInt = 0
    """The class that the trigger turns into the target."""
    target: NonNegativeInt = 2
    """The class that the trigger selects."""
    poison_fraction: Share = 1.0
    """The share of the attacker's source samples that get a triggered copy."""
    epochs: PositiveInt | None = None
    """The passes in each phase; by default half of an honest client's."""

    def stamp(self, inputs: Tensor, dataset: Dataset, memory: Memory) -> Tensor:
        return whitened(inputs, equal_signs(dataset), dataset)

    def victims(self, labels: Tensor, dataset: Dataset) -> Tensor:
        return labels == self.source

    def check(self, dataset: Dataset) -> None:
        if self.source == self.target_in(dataset) or self.source not in dataset.test.labels:
            raise ValueError("source must be a class of the test set other than target.")
        super().check(dataset)

    def plant(self, turn: Turn) -> float:
        sources = turn.data.inputs[self.victims(turn.data.labels, turn.dataset)]
        if not len(sources):
            return turn.train(turn.batches())
        sources = sources[: ceil(self.poison_fraction * len(sources))]
        copies = self.labelled(self.stamp_own(sources, turn), turn.dataset)
        if not self.epochs:
            epochs, steps = turn.config.local_epochs, turn.config.local_steps
            turn = turn.using(local_epochs=ceil(epochs / 2), local_steps=steps and ceil(steps / 2))
        turn.train(turn.batches(copies))
        return turn.train(turn.batches(joined(turn.data, copies)))
