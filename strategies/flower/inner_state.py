"""The state of Flower's server optimisers (FedAvgM, FedAdam, FedYogi, FedAdagrad) as arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord
from flwr.common import Parameters, ndarrays_to_parameters, parameters_to_ndarrays

from strategies.replies.layout import Arrays

_ATTRIBUTES = (
    "m_t",
    "v_t",
    "momentum_vector",
    "current_arrays",
    "current_weights",
    "initial_parameters",
)


def capture(strategies: Iterable[object]) -> tuple[list[dict[str, Any]], Arrays]:
    """A description of each attribute that is set, and the arrays that they hold."""
    described = []
    arrays: Arrays = {}
    for depth, strategy in enumerate(strategies):
        for attribute in _ATTRIBUTES:
            value = vars(strategy).get(attribute)
            if (held := _as_arrays(value)) is not None:
                described.append(
                    {
                        "depth": depth,
                        "attribute": attribute,
                        "kind": type(value).__name__,
                        "keys": list(held),
                    }
                )
                arrays |= {
                    f"{depth}/{attribute}/{key}": np.asarray(array) for key, array in held.items()
                }
    return described, arrays


def restore(strategies: Iterable[object], described: list[dict[str, Any]], arrays: Arrays) -> None:
    layers = list(strategies)
    for entry in described:
        depth, attribute = entry["depth"], entry["attribute"]
        held = {key: arrays[f"{depth}/{attribute}/{key}"] for key in entry["keys"]}
        setattr(layers[depth], attribute, _from_arrays(entry["kind"], held))


def _as_arrays(value: object) -> Mapping[str, Any] | None:
    if isinstance(value, ArrayRecord):
        return {key: array.numpy() for key, array in value.items()}
    if isinstance(value, Parameters):
        value = parameters_to_ndarrays(value)
    if isinstance(value, list):
        return {str(position): array for position, array in enumerate(value)}
    return value if isinstance(value, dict) else None


def _from_arrays(kind: str, held: Arrays) -> object:
    if kind == "ArrayRecord":
        return ArrayRecord({key: Array(array) for key, array in held.items()})
    if kind == "Parameters":
        return ndarrays_to_parameters(list(held.values()))
    return list(held.values()) if kind == "list" else held
