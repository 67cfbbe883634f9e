"""The contract of an attack."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat
from torch import Tensor

from strategies.options import Options
from workloads.datasets import Dataset, Samples

Intelligence = dict[str, Tensor]


@dataclass(frozen=True)
class Turn:
    """What one attacker knows about itself in one round."""

    rank: int  # among those who run the same attack
    team_size: int
    clients_per_round: int
    dataset: Dataset
    random: np.random.Generator


class Attack(Options):
    """Changes nothing; an attack overrides the steps that it corrupts."""

    strength: PositiveFloat | None = None

    def poison(self, batch: Samples, turn: Turn) -> Samples:
        """The batch to train on."""
        return batch

    def distort(self, update: Tensor, turn: Turn) -> Tensor:
        """The update to send, given the one that training gave."""
        return update

    def backdoor_test(self, dataset: Dataset) -> Samples | None:
        """Triggered test images with the label that the attacker wants, if it wants one."""
        return None


class Collusion(Attack):
    """An attack that is crafted from other clients' updates, once those are known."""

    @abstractmethod
    def observe(
        self, visible: Tensor, clients: int, attackers: int, full_knowledge: bool
    ) -> Intelligence:
        """What each colluder must be told of the visible updates, of shape [n, d]."""

    @abstractmethod
    def craft(self, intelligence: Intelligence, model: Tensor, turn: Turn) -> Tensor:
        """One colluder's update to the global parameters `model`."""
