"""What attackers use to study the global model."""

from collections.abc import Callable, Iterable

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from attacks.backdoors.backdoor import Backdoor
from attacks.turn import Turn
from workloads.datasets import Dataset, Samples
from workloads.training import classification_loss

ONE_LEARNER = (
    "In each round one attacker improves the trigger on some of its own samples, and the whole "
    "team uses the result."
)


class LearnedBackdoor(Backdoor):
    """A backdoor whose trigger is found by gradient descent."""

    needs = "its own data, whose inputs must be floats"

    samples: PositiveInt = 128
    """The most samples that the trigger is fitted to in a round."""

    def check(self, dataset: Dataset) -> None:
        super().check(dataset)
        if not dataset.train.inputs.is_floating_point():
            raise ValueError(
                f"the trigger is learned from gradients, which inputs of "
                f"{dataset.train.inputs.dtype} do not have. Use one with a fixed trigger, such "
                "as scaling, neurotoxin or pgd-backdoor."
            )


def some(data: Samples, count: int, turn: Turn) -> Samples:
    return data.select(torch.from_numpy(turn.random.permutation(len(data.labels))[:count]))


def at_rest(model: nn.Module) -> nn.Module:
    """In evaluation mode, but for recurrent layers, through which cuDNN would give no gradient."""
    for layer in model.eval().modules():
        if isinstance(layer, nn.RNNBase):
            layer.train()
    return model


def within_range(inputs: Tensor, dataset: Dataset) -> Tensor:
    return inputs.clamp(dataset.black.to(inputs), dataset.white.to(inputs))


def descent(pattern: Tensor, loss: Callable[[Tensor], Tensor]) -> Tensor:
    """The signs of the way down."""
    pattern = pattern.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(loss(pattern), pattern)
    return -gradient.nan_to_num().sign()


def on_device(batches: Iterable[Samples], turn: Turn) -> Iterable[Samples]:
    return (Samples(*(each.to(turn.device) for each in batch)) for batch in batches)


def clean_gradient(data: Samples, turn: Turn) -> Tensor:
    """The global model's gradient on these samples, summed over batches."""
    parameters, model = turn.coordinates.parameters, at_rest(turn.model)
    total = torch.zeros_like(turn.start)
    for batch in on_device(turn.using(epochs=1).batches(data), turn):
        found = torch.autograd.grad(
            classification_loss(model, batch), list(parameters.values()), materialize_grads=True
        )
        dense = (each.to_dense() for each in found)
        total += turn.coordinates.vector(dict(zip(parameters, dense, strict=True)))
    return total


def least_used(usage: Tensor, share: float) -> Tensor:
    """Marks this share of all coordinates: those of the smallest absolute value."""
    mask = torch.zeros_like(usage, dtype=torch.bool)
    mask[usage.abs().argsort(stable=True)[: round(share * len(usage))]] = True
    return mask


def clipped(update: Tensor, radius: float | None) -> Tensor:
    norm = float(update.norm())
    return update * (radius / norm) if radius is not None and norm > radius else update
