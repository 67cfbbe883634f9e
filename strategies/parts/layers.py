"""Finds the output layer among a round's parameters."""

from torch import Tensor

from strategies.round import Round


def output_layer(round: Round) -> tuple[Tensor, Tensor | None]:
    """The updates of its weights, as [n, outputs, inputs], and of its bias if it has one.

    It is the last matrix, and with a model the last one that has a row for each class.
    """
    layers = list(round.layers(round.updates).values())
    matrices = [place for place, layer in enumerate(layers) if layer.ndim > 2]
    if not matrices:
        return round.updates[:, None], None
    classes = round.network and round.network.num_classes
    place = max(matrices, key=lambda place: (layers[place].shape[1] == classes, place))
    weights = layers[place].flatten(2)
    biases = [each for each in layers[place + 1 : place + 2] if each.shape == weights.shape[:2]]
    return weights, next(iter(biases), None)
