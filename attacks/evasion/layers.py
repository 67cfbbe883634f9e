"""Parts of a push that Sieve's evidence sees little of, or sees apart."""

from functools import partial

import torch
from torch import Tensor, nn

from strategies.sieve.sketches import fold

ROWS = 32  # that Sieve keeps of a matrix


def shapes_of(parameters: dict[str, nn.Parameter]) -> Tensor:
    """[k, 2]: each parameter's rows and columns. A vector has one column."""
    rows = [max((1, *each.shape[:1])) for each in parameters.values()]
    sizes = [each.numel() for each in parameters.values()]
    return torch.tensor([(count, size // count) for count, size in zip(rows, sizes, strict=True)])


def unsketched(push: Tensor, shapes: Tensor, seed: int) -> Tensor:
    """The nearest push in which each matrix's rows fold to zero, so that no sketch shows it."""
    hidden, folding = push.clone(), partial(fold, dim=0, size=ROWS, seed=seed)
    pieces = hidden.split(shapes.prod(dim=1).tolist())
    for piece, (rows, columns) in zip(pieces, shapes.tolist(), strict=True):
        if columns > 1:
            matrix = piece.view(rows, columns)
            folded, unfold = torch.func.vjp(folding, matrix)[:2]
            counts = folding(*unfold(torch.ones_like(folded)))
            matrix -= unfold(folded / counts)[0]
    return hidden


def dealt(push: Tensor, shapes: Tensor, hands: int) -> Tensor:
    """[hands, d]: the rows of each parameter, dealt out in turn, so that no two hands are alike."""
    owners = [torch.arange(rows).repeat_interleave(columns) for rows, columns in shapes.tolist()]
    return push * (torch.cat(owners) % hands == torch.arange(hands)[:, None])
