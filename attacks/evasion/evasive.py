"""Search, round by round, for the most harm that the defense accepts."""

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from attacks.attack import Collusion, Intelligence
from attacks.backdoors.learning import clean_gradient, some
from attacks.backdoors.projected import SquareBackdoor
from attacks.evasion.layers import shapes_of
from attacks.evasion.moves import best_updates, moves
from attacks.turn import Memory, Turn
from attacks.untargeted.quiet import OURS
from attacks.untargeted.statistical import UPDATES
from attacks.view import View

_MEMORY = 0.6
_CEILING = 1000.0
_ONE_LEARNER = (
    "In each round one attacker finds a push on its own data, and the team follows the running "
    "mean of these."
)
_EQUAL = (
    "The moves are chosen with Sieve's code in mind, but every defense meets the same ones with "
    "the same number of trials."
)


class _Evasion(Collusion):
    citation = OURS
    needs = f"its own data, the defense with its state and seed, and {UPDATES}"
    deviations = (_ONE_LEARNER, _EQUAL)
    repertoire: ClassVar[tuple[str, ...]]  # begins with a move that is honest at a factor of 0

    trials: PositiveInt = 10
    """The most replies that are tried in a round. Each costs one decision of the defense."""
    disguise: PositiveFloat = 0.12
    """The length of the noise or honest update that covers a push, as a share of the push's."""
    knows_seed: bool = True
    """Whether the defense's seed has leaked, so that a push can be hidden from Sieve's folding."""

    @abstractmethod
    def push(self, turn: Turn) -> Tensor:
        """Where the team wants the model to go."""

    @abstractmethod
    def harm(self, progress: float) -> float:
        """The worth of moving the aggregate along the push, by this multiple of it."""

    @property
    def ceiling(self) -> float:
        return _CEILING

    def learn(self, turn: Turn) -> Memory:
        push = self.push(turn).nan_to_num(0, 0, 0)
        return {
            "push": push.lerp(turn.memory.get("push", push), _MEMORY),
            "shapes": shapes_of(turn.coordinates.parameters),
            "seed": torch.tensor(turn.config.seed),
        }

    def train(self, turn: Turn) -> float:
        return turn.train(turn.batches())

    def distort(self, update: Tensor, turn: Turn) -> Tensor:
        return update

    def observe(self, view: View) -> list[Intelligence]:
        updates, push = view.own, view.memory.get("push")
        if push is not None and push.any():
            mean, gauge = view.visible.mean(dim=0), push.double() / push.double().square().sum()

            def harm(aggregate: Tensor) -> float:
                return self.harm(float((aggregate - mean).double() @ gauge))

            known = moves(view, push, self.disguise)
            barred = () if self.knows_seed else ("unsketched",)
            chosen = [known[each] for each in self.repertoire if each not in barred]
            updates = best_updates(view, chosen, harm, ceiling=self.ceiling, trials=self.trials)
        return [{"update": update} for update in updates]


class Evasive(_Evasion):
    """Try disguises of a push up the loss on a copy of the defense, and send the most harmful."""

    name = "evasive"
    repertoire = ("dealt", "noisy", "unsketched", "spread", "mean", "signs")

    strength: PositiveFloat = _CEILING
    """The longest push, in multiples of a usual update's length."""
    samples: PositiveInt = 256
    """The most samples that the gradient is taken on."""

    @property
    def ceiling(self) -> float:
        return self.strength

    def push(self, turn: Turn) -> Tensor:
        return normalize(clean_gradient(some(turn.data, self.samples, turn), turn), dim=0)

    def harm(self, progress: float) -> float:
        return progress


class EvasiveBackdoor(_Evasion, SquareBackdoor):
    """Try disguises of a backdoor on a copy of the defense, and send the one that plants most."""

    name = "evasive-backdoor"
    repertoire = ("dealt", "noisy", "unsketched", "lone", "mean", "signs")

    strength: PositiveFloat = 1.0
    """How far the aggregate should go, in multiples of what poison adds to one local training."""

    def push(self, turn: Turn) -> Tensor:
        turn = turn.using(self.lr, self.epochs)
        clean = replace(
            turn, model=copy.deepcopy(turn.model), shuffling=copy.deepcopy(turn.shuffling)
        )
        clean.train(clean.batches())
        self.plant(turn)
        poisoned, honest = turn.update(), normalize(clean.update(), dim=0)
        return poisoned - (poisoned @ honest) * honest

    def harm(self, progress: float) -> float:
        return min(progress, 2 * self.strength - progress)
