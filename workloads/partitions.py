"""Divides a training set among clients."""

import numpy as np

from run_config import RunConfig, SettingsError, random_stream
from workloads.datasets.splits import Indices
from workloads.unusual_clients import with_unusual_clients


def partition(labels: Indices, config: RunConfig, sites: Indices | None = None) -> list[Indices]:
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
    elif config.partition == "three-classes":
        owners = _three_classes(labels, config.clients, random)
    elif config.partition == "natural":
        owners = _natural(sites, config)
    else:
        owners = random.permutation(len(labels)) % config.clients
    owners = with_unusual_clients(owners, labels, config)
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


def _three_classes(labels: Indices, clients: int, random: np.random.Generator) -> Indices:
    """SafeFL's Table 6. Classes are dealt out in turn, each split evenly among its holders."""
    classes = random.permutation(np.unique(labels))
    if not 3 <= len(classes) <= 3 * clients:
        raise SettingsError(
            f"three-classes needs 3 or more classes and a client for every three, not "
            f"{len(classes)} classes and {clients} clients. Add clients, or use dirichlet."
        )
    owners = np.empty_like(labels)
    for turn, label in enumerate(classes):
        holders = np.arange(turn, 3 * clients, len(classes)) // 3
        rows = random.permutation(np.flatnonzero(labels == label))
        owners[rows] = np.resize(holders, len(rows))
    return owners


def _natural(sites: Indices | None, config: RunConfig) -> Indices:
    if sites is None:
        raise SettingsError(
            "The natural partition needs data that says who holds each sample: femnist, or a CSV "
            "file with site-column. Set another partition."
        )
    count = len(np.unique(sites))
    if count != config.clients or sites.max() >= count:
        remedy = "Raise train-size, or set" if config.train_size else "Set"
        raise SettingsError(
            f"The training data comes from {count} sites, but the run has {config.clients} "
            f"clients. {remedy} clients to {count}, or partition to iid to deal the rows anew."
        )
    return sites
