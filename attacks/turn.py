"""What one attacker has and knows in one round."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from attacks.coordinates import Coordinates
from run_config import RunConfig, random_stream
from workloads.datasets import Dataset, Samples
from workloads.training import classification_loss, local_batches, train

Memory = dict[str, Tensor]


@dataclass(frozen=True)
class Turn:
    config: RunConfig
    round: int
    client: int
    rank: int  # among those who run the same attack
    team_size: int
    dataset: Dataset
    rows: Tensor  # of the training set, that this client holds
    model: nn.Module  # the global model, until the attacker trains it
    start: Tensor  # [d] the global model's trainable parameters
    memory: Memory  # what the team has learned
    random: np.random.Generator
    shuffling: np.random.Generator  # the stream that would shuffle an honest client's batches

    @cached_property
    def data(self) -> Samples:
        """The attacker's own samples."""
        return self.dataset.train.select(self.rows)

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.model)

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    def team_random(self, round: int = 0) -> np.random.Generator:
        """A stream that is the same for all attackers: for one round, or for the whole run."""
        return random_stream(self.config.seed, "team", round)

    def using(self, lr: float | None = None, epochs: int | None = None, **settings: Any) -> Self:
        """The same turn, in which the attacker trains with other settings than honest clients."""
        if lr:
            settings |= {"lr": lr, "lr_schedule": "constant", "lr_warmup_rounds": 0}
        if epochs:
            settings |= {"local_epochs": epochs, "local_steps": None}
        return replace(self, config=self.config.model_copy(update=settings))

    def batches(self, data: Samples | None = None) -> Iterator[Samples]:
        """A round's batches of the attacker's own samples, or of these."""
        if data is None:
            return local_batches(self.dataset.train, self.rows, self.config, self.shuffling)
        return local_batches(data, torch.arange(len(data.labels)), self.config, self.shuffling)

    def train(
        self,
        batches: Iterable[Samples],
        loss: Callable[[nn.Module, Samples], Tensor] = classification_loss,
        project: Callable[[Tensor], Tensor] | None = None,
    ) -> float:
        """Train `model` and return the mean loss. `project` corrects the update after each step."""

        def after_step() -> None:
            if project:
                self.coordinates.assign(self.start + project(self.update()))

        return train(
            self.model,
            batches,
            self.config,
            self.round,
            client=self.client,
            loss=loss,
            after_step=after_step,
        )

    def update(self) -> Tensor:
        """How far training has moved `model`."""
        return self.coordinates.vector() - self.start
