"""`defend`, the one line that a Flower app adds, and `check`, which comes before it."""

import copy
import os
import secrets
from collections.abc import Collection, Mapping
from functools import cache, partial
from numbers import Integral, Real
from typing import TypedDict, Unpack, overload

from flwr.server.strategy import Strategy as LegacyStrategy
from flwr.serverapp.strategy import Strategy
from torch import Tensor, nn

from strategies.catalogue import DEFAULT_DEFENSE, make_defense
from strategies.defense import Defense
from strategies.flower.check import Problem, find_problems, refuse
from strategies.flower.layers import layers
from strategies.flower.legacy import DefendedLegacyStrategy
from strategies.flower.message import DefendedStrategy
from strategies.flower.quorum import Quorum
from strategies.flower.resumption import Resumption
from strategies.guard import Guard
from strategies.log import logger
from strategies.network import Network
from strategies.operations.audit import AuditLog
from strategies.operations.reporter import Reporter
from strategies.operations.sites import Sites, Source
from strategies.replies.intake import declared_sizes

Location = str | os.PathLike[str]


class Settings(TypedDict, total=False):
    model: nn.Module | None
    example_input: Tensor | None
    buffers: Collection[str | int] | None
    sizes: Mapping[int, float] | None
    seed: int | None
    device: str | None
    clients: int | None
    watch: bool
    sites: Source | None
    overrides: Source | None
    audit_log: Location | None
    checkpoint: Location | None
    node_wait: float
    max_reply_bytes: int | None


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
    seed: int | None = None,
    device: str | None = None,
    clients: int | None = None,
    watch: bool = False,
    sites: Source | None = None,
    overrides: Source | None = None,
    audit_log: Location | None = None,
    checkpoint: Location | None = None,
    node_wait: float = 300,
    max_reply_bytes: int | None = None,
) -> DefendedStrategy | DefendedLegacyStrategy:
    """Wrap a Flower strategy so that it aggregates only valid, accepted replies.

    Parameters
    ----------
    strategy
        A strategy of `flwr.serverapp.strategy` or `flwr.server.strategy`.
    defense
        A name such as "sieve", or an object such as `Krum(num_malicious=1)`, which is copied.
    model
        The model that the clients train. It is never altered. The defenses that run it
        need it; for the others it only tells parameters from buffers.
    example_input
        One batch for `model`. Only its shape and dtype are read.
    buffers
        Names or positions of arrays that are not trained, such as BatchNorm statistics.
    sizes
        Sample counts by node id, which override what those nodes claim.
    seed
        Seeds the defense's random draws. By default it is a secret, which a checkpoint keeps: an
        attacker who knows it can hide from those draws. Give one to repeat an experiment.
    device
        Where the copy of `model` runs; by default, where `model` is.
    clients
        How many clients train in a round, so that the cohort is checked too (see `check`).
    watch
        Record verdicts, but let the inner strategy aggregate all valid replies as they came.
    sites
        Names by authenticated node id: a mapping or a TOML file, read again in each round.
    overrides
        "admit" or "exclude" by site name or node id, in the same forms.
    audit_log
        A JSON Lines file to which every decision is appended.
    checkpoint
        A file that is written after each round, and resumed from if it exists.
    node_wait
        Seconds to wait for the strategy's minimum of nodes. Then half of it will do.
    max_reply_bytes
        Larger replies are rejected undecoded. By default, four times the model plus 1 MiB.

    Returns
    -------
    A strategy of the same API. Its `last_verdicts` has one `Verdict` for each reply.

    Examples
    --------
    >>> strategy = defend(FedAvg())
    >>> strategy = defend(FedAvg(), "safefl-cl", model=net, example_input=torch.zeros(1, 3, 32, 32))
    """
    counts = {"clients": clients, "node_wait": node_wait, "max_reply_bytes": max_reply_bytes}
    for name, value in counts.items():
        if value is not None and not (isinstance(value, Real) and float(value) >= 0):
            raise ValueError(f"{name}= is a number of at least 0, not {value!r}.")
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise ValueError(f"seed= is a whole number of at least 0, not {seed!r}.")
    if not isinstance(watch, bool):
        raise TypeError(f"watch= is True or False, not {watch!r}.")
    network = cache(partial(Network.copy_of, model, example_input, device))
    problems = find_problems(strategy, _own(defense), model, network, clients)
    refuse(problems)
    for problem in problems:
        logger.warning("%s", problem)

    defense = _own(defense)
    if watch and defense.alters_broadcast():
        raise ValueError(
            f"{defense.name} changes the model before it is sent out, which watch mode promises "
            "not to do. Watch with another defense, or rehearse this one in a simulation."
        )
    known = Sites(sites, overrides)
    described = {"class": type(defense).__name__, **defense.model_dump(mode="json")}
    guard = Guard(
        defense=defense,
        sites=known,
        model=model,
        network=network() if defense.needs_model() else None,
        buffers=buffers,
        sizes=declared_sizes(sizes or {}),
        seed=secrets.randbits(128) if seed is None else int(seed),
        watch=watch,
        max_reply_bytes=max_reply_bytes,
        reporter=Reporter(
            known, AuditLog(audit_log) if audit_log else None, described, watch=watch
        ),
    )
    inner = list(layers(strategy))
    quorum = Quorum(inner, known, node_wait)
    resumption = (
        Resumption(checkpoint, guard, inner, own_seed=seed is not None) if checkpoint else None
    )
    if isinstance(strategy, Strategy):
        return DefendedStrategy(strategy, guard, quorum, resumption)
    return DefendedLegacyStrategy(strategy, guard, quorum, resumption)


def check(
    strategy: Strategy | LegacyStrategy,
    defense: str | Defense = DEFAULT_DEFENSE,
    *,
    model: nn.Module | None = None,
    example_input: Tensor | None = None,
    device: str | None = None,
    clients: int | None = None,
    secure_aggregation: bool = False,
) -> list[Problem]:
    """Every reason why this defense does not suit this set-up, each with an alternative.

    The arguments are those of `defend`. Nothing is trained, sent or written.
    """
    network = partial(Network.copy_of, model, example_input, device)
    return find_problems(strategy, _own(defense), model, network, clients, secure_aggregation)


def _own(defense: str | Defense) -> Defense:
    """A copy, so that two strategies never share one defense's state."""
    if not isinstance(defense, str | Defense):
        raise TypeError(
            f"A defense is a name or an instance, such as 'median' or Median(), not {defense!r}."
        )
    return make_defense(defense) if isinstance(defense, str) else copy.deepcopy(defense)
