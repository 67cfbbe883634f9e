"""FLTrust."""

from collections.abc import Callable
from math import ceil
from typing import Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from strategies.defense import Filter
from strategies.network import Network, Unsuited
from strategies.parts.fitting import Labelled, fit, require_inputs_of, shuffled_batches
from strategies.parts.geometry import cosines_with, norms
from strategies.round import Decision, Round


class FLTrust(Filter):
    """Weighs each update by its cosine with the server's own, and gives it that one's length."""

    name = "fltrust"
    citation = "Cao et al., NDSS 2021"
    needs = "the model, and clean samples on the server as data=(inputs, labels)"
    deviations = (
        "A client counts as rejected when its trust is 0. If all are, the model stays as it was.",
        "The server should train as a client does. A simulation sets these options to the "
        "clients', and draws `root_size` samples from the training set.",
    )
    runs_model = True

    data: Labelled | None = Field(None, exclude=True, repr=False)
    schedule: Callable[[int], float] | None = Field(None, exclude=True, repr=False)
    root_size: PositiveInt = 100
    """In a simulation, how many samples the server gets."""
    optimizer: Literal["sgd", "adam"] = "sgd"
    """The server's optimiser."""
    lr: PositiveFloat = 0.1
    """Its rate. In Python, schedule= takes a function from the round to a factor on it."""
    momentum: float = Field(0, ge=0, lt=1)
    """For SGD."""
    nesterov: bool = False
    """For SGD."""
    weight_decay: NonNegativeFloat = 0
    """For either optimiser."""
    batch_size: PositiveInt = 32
    """Samples in a batch."""
    steps: PositiveInt | None = None
    """Batches in each round; by default one pass. They set the length of every update."""

    def rehearse(self, network: Network) -> None:
        super().rehearse(network)
        if self.data is None:
            raise Unsuited(
                "fltrust trains on about 100 clean samples of the server's own.",
                "Pass FLTrust(data=(inputs, labels), lr=...).",
            )
        inputs, labels = self.data
        require_inputs_of(network, inputs)
        classes = torch.arange(network.num_classes)
        if labels.shape != (len(inputs),) or not torch.isin(labels, classes).all():
            raise Unsuited(
                f"The server's labels do not fit its {len(inputs)} samples.",
                f"Give one class from 0 to {len(classes) - 1} for each.",
            )

    def decide(self, round: Round) -> Decision:
        own = self.server_update(round)
        trust = cosines_with(round.updates, own)
        reason = "cosine {score} with the server's update is {not}positive"
        return self.aggregate(
            round,
            round.verdicts(trust > 0, trust, reason),
            weights=trust,
            scales=(norms(own) / norms(round.updates)).nan_to_num(0, 0),
        )

    def server_update(self, round: Round) -> Tensor:
        assert round.network is not None and self.data is not None
        module, random = round.network.loaded(round.model, round.buffers), round.generator()
        lr = self.lr * (self.schedule(round.number) if self.schedule else 1)
        optimizer = (
            torch.optim.Adam(module.parameters(), lr, weight_decay=self.weight_decay)
            if self.optimizer == "adam"
            else torch.optim.SGD(
                module.parameters(), lr, self.momentum, 0, self.weight_decay, self.nesterov
            )
        )
        samples = len(self.data[0])
        steps = self.steps or ceil(samples / self.batch_size)
        batches = shuffled_batches(samples, self.batch_size, steps, random)
        fit(module, round.network, self.data, batches, optimizer, random)
        return round.network.vector_of(module).to(round.model.dtype) - round.model
