"""`defend`, the one line that a Flower app adds."""

import copy
from collections.abc import Collection, Mapping
from typing import TypedDict, Unpack, overload

from flwr.server.strategy import Strategy as LegacyStrategy
from flwr.serverapp.strategy import Strategy
from torch import Tensor, nn

from strategies.catalogue import DEFAULT_DEFENSE, make_defense
from strategies.defense import Defense
from strategies.flower.legacy import DefendedLegacyStrategy
from strategies.flower.message import DefendedStrategy
from strategies.flower.privacy import refuse_privacy_wrappers
from strategies.flower.wrapper import layers
from strategies.guard import Guard
from strategies.network import Network
from strategies.replies.metrics import MAX_WEIGHT, MIN_WEIGHT


class Settings(TypedDict, total=False):
    model: nn.Module | None
    example_input: Tensor | None
    buffers: Collection[str | int] | None
    sizes: Mapping[int, float] | None
    seed: int
    device: str | None


@overload
def defend(
    strategy: Strategy, defense: str | Defense = ..., **settings: Unpack[Settings]
) -> DefendedStrategy: ...
@overload
def defend(
    strategy: LegacyStrategy, defense: str | Defense = ..., **settings: Unpack[Settings]
) -> DefendedLegacyStrategy: ...
def defend(  # type: ignore[misc]
    strategy: Strategy | LegacyStrategy,
    defense: str | Defense = DEFAULT_DEFENSE,
    *,
    model: nn.Module | None = None,
    example_input: Tensor | None = None,
    buffers: Collection[str | int] | None = None,
    sizes: Mapping[int, float] | None = None,
    seed: int = 0,
    device: str | None = None,
) -> DefendedStrategy | DefendedLegacyStrategy:
    """Wrap a Flower strategy so that it aggregates only valid, accepted replies.

    Parameters
    ----------
    strategy
        A strategy of `flwr.serverapp.strategy` or `flwr.server.strategy`.
    defense
        A name such as "safefl-cl", or an object such as `Krum(num_malicious=1)`, which is copied.
    model
        The model that the clients train. It is never altered. SafeFL and GAN authentication
        need it; for the others it only tells parameters from buffers.
    example_input
        One batch for `model`. Only its shape and dtype are read.
    buffers
        Names or positions of arrays that are not trained, such as BatchNorm statistics.
    sizes
        Sample counts by node id, which override what those nodes claim.
    seed
        Seeds the defense's random draws.
    device
        Where the copy of `model` runs; by default, where `model` is.

    Returns
    -------
    A strategy of the same API. Its `last_verdicts` has one `Verdict` for each reply.

    Examples
    --------
    >>> strategy = defend(FedAvg(), "safefl-cl", model=net, example_input=torch.zeros(1, 3, 32, 32))
    """
    if not isinstance(strategy, Strategy | LegacyStrategy):
        raise TypeError(
            f"defend() takes an instance of a Flower strategy, such as FedAvg(), not {strategy!r}."
        )
    if not isinstance(defense, str | Defense):
        raise TypeError(
            f"A defense is a name or an instance, such as 'median' or Median(), not {defense!r}."
        )
    if model is not None and not isinstance(model, nn.Module):
        raise TypeError(f"model= takes an instance of torch.nn.Module, not {type(model).__name__}.")
    if seed < 0:
        raise ValueError(f"seed must not be negative, and is {seed}.")
    refuse_privacy_wrappers(layers(strategy))

    defense = make_defense(defense) if isinstance(defense, str) else copy.deepcopy(defense)
    network = Network.copy_of(model, example_input, device) if defense.needs_model() else None
    guard = Guard(
        defense,
        model=model,
        network=network,
        buffers=buffers,
        sizes=_declared(sizes or {}),
        seed=seed,
    )
    if isinstance(strategy, Strategy):
        return DefendedStrategy(strategy, guard)
    return DefendedLegacyStrategy(strategy, guard)


def _declared(sizes: Mapping[int, float]) -> dict[int, float]:
    """Node ids may be text, as JSON and TOML give them."""
    try:
        declared = {int(node_id): float(size) for node_id, size in sizes.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"sizes= maps node ids to sample counts, as in {{4021: 1500}}: {error}"
        ) from None
    for node_id, size in declared.items():
        if not MIN_WEIGHT <= size <= MAX_WEIGHT:
            raise ValueError(f"sizes= gives node {node_id} {size:g} samples; use a positive count.")
    return declared
