"""Backdoors with a fixed trigger, whose update is boosted to outweigh the honest ones."""

from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor

from attacks.backdoors.backdoor import Backdoor, Share
from attacks.backdoors.triggers import quarters, union, whitened
from attacks.turn import Memory, Turn
from workloads.datasets import Dataset

_BOOST = (
    "SafeFL does not state the boost. On the safefl profile the default wrecks an undefended "
    "model, which then gives the target class for everything; a strength of 2 keeps its accuracy."
)


class _Boosted(Backdoor):
    strength: PositiveFloat | None = None
    """The factor on the update; by default the number of clients in a round."""

    def distort(self, update: Tensor, turn: Turn) -> Tensor:
        return (self.strength or turn.config.clients_per_round) * update


class Scaling(_Boosted):
    """Train on each batch and on triggered copies of its samples, then boost the update."""

    name = "scaling"
    citation = "Bagdasaryan et al., AISTATS 2020"
    deviations = (
        _BOOST,
        "The trigger is that of FLDetector's code: on 28 x 28 images, the pixels (26, 26), "
        "(24, 26), (26, 24) and (25, 25).",
    )


class DBA(_Boosted):
    """Four groups each plant a quarter of the trigger and boost the update; the test uses all."""

    name = "dba"
    citation = "Xie et al., ICLR 2020"
    deviations = (
        _BOOST,
        "The trigger is rows 0 and 3, columns 0-3 and 6-9, as the authors have it for MNIST; from "
        "32 pixels on it is their CIFAR-10 one, rows 0 and 4, columns 0-5 and 9-14.",
        "Fewer than four attackers share the four pieces out.",
        "The authors' attackers train for 6 to 10 epochs at a rate of 0.05: set epochs and lr.",
    )
    keeps_originals = False

    target: NonNegativeInt = 2
    """The class that the trigger selects."""
    poison_fraction: Share = 20 / 64
    """The share of each batch that is triggered."""

    def stamp(self, inputs: Tensor, dataset: Dataset, memory: Memory) -> Tensor:
        return whitened(inputs, union(quarters(dataset)), dataset)

    def stamp_own(self, inputs: Tensor, turn: Turn) -> Tensor:
        pieces = quarters(turn.dataset)
        own = pieces[turn.rank % len(pieces) :: turn.team_size]
        return whitened(inputs, own[turn.random.integers(len(own))], turn.dataset)
