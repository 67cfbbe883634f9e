"""Divides a training set among clients."""

import numpy as np
from numpy.typing import NDArray

from run_config import RunConfig, SettingsError, random_stream

Indices = NDArray[np.int64]


def partition(labels: Indices, config: RunConfig) -> list[Indices]:
    """Each client's sample numbers. Every sample has one owner, and every client some samples."""
    if config.clients > len(labels):
        raise SettingsError(
            f"{config.dataset} has only {len(labels)} training samples for "
            f"{config.clients} clients. Use fewer clients."
        )
    random = random_stream(config.seed, "partition")
    if config.partition == "label-groups":
        owners = _label_groups(labels, config.clients, config.q, random)
    elif config.partition == "dirichlet":
        owners = _dirichlet(labels, config.clients, config.alpha, random)
    else:
        owners = random.permutation(len(labels)) % config.clients
    counts = np.bincount(owners, minlength=config.clients)
    for empty in np.flatnonzero(counts == 0):
        richest = counts.argmax()
        owners[random.choice(np.flatnonzero(owners == richest))] = empty
        counts[[richest, empty]] += (-1, 1)
    return np.split(np.argsort(owners, kind="stable"), counts.cumsum()[:-1])


def _label_groups(labels: Indices, clients: int, q: float, random: np.random.Generator) -> Indices:
    """Fang et al. (2020): a sample joins its label's group with chance q, else any other group."""
    groups = int(labels.max()) + 1
    if clients < groups:
        raise SettingsError(
            f"label-groups needs a client for each of the {groups} classes. "
            "Add clients, or set partition to dirichlet."
        )
    other = (labels + random.integers(1, groups, len(labels))) % groups
    group = np.where(random.random(len(labels)) < q, labels, other)
    members = np.bincount(np.arange(clients) % groups)
    return group + groups * random.integers(members[group])


def _dirichlet(labels: Indices, clients: int, alpha: float, random: np.random.Generator) -> Indices:
    """Each class is shared out by its own Dirichlet draw."""
    owners = np.empty_like(labels)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        owners[rows] = random.choice(clients, len(rows), p=random.dirichlet([alpha] * clients))
    return owners
