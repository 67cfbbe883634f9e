"""Honest clients that a defense may mistake for attackers: a very large one, and a specialist."""

import numpy as np

from run_config import RunConfig, SettingsError, random_stream
from workloads.datasets.splits import Indices

SPECIALIST_SHARE = 0.95


def recruitment_order(config: RunConfig) -> list[int]:
    """All clients. The first ones attack, and the last ones may be unusual."""
    return random_stream(config.seed, "attackers").permutation(config.clients).tolist()


def unusual_clients(config: RunConfig) -> dict[str, int]:
    """Which honest client plays which part."""
    if config.partition == "natural":
        return {}
    wanted = {"largest": config.largest_share, "specialist": config.specialist_class}
    parts = [part for part, setting in wanted.items() if setting is not None]
    if len(parts) > config.clients - config.num_attackers:
        raise SettingsError(
            "largest-share and specialist-class need an honest client each. Lower malicious."
        )
    return dict(zip(parts, reversed(recruitment_order(config)), strict=False))


def with_unusual_clients(owners: Indices, labels: Indices, config: RunConfig) -> Indices:
    """Move as few samples as give each of them its share."""
    clients, random = unusual_clients(config), random_stream(config.seed, "unusual")
    owners, free = owners.copy(), np.ones(len(labels), dtype=bool)

    def give(client: int, count: int, rows: Indices) -> Indices:
        rows = random.permutation(rows)
        rows = rows[np.argsort(owners[rows] != client, kind="stable")]  # its own come first
        surplus = rows[count:][owners[rows[count:]] == client]
        owners[surplus] = (
            client + random.integers(1, config.clients, len(surplus))
        ) % config.clients
        owners[rows[:count]] = client
        return rows[:count]

    if "specialist" in clients:
        rows = np.flatnonzero(labels == config.specialist_class)
        if not len(rows):
            raise SettingsError(
                f"No training sample has specialist-class {config.specialist_class}. "
                f"Classes are 0 to {labels.max()}."
            )
        free[give(clients["specialist"], round(SPECIALIST_SHARE * len(rows)), rows)] = False
    if "largest" in clients and config.largest_share:
        count = round(config.largest_share * len(labels))
        most = min(int(free.sum()), len(labels) - config.clients + 1)
        if not len(labels) / config.clients - 1 < count <= most:
            raise SettingsError(
                f"With {config.clients} clients, largest-share must lie between "
                f"{1 / config.clients:.3g} and {most / len(labels):.3g}."
            )
        give(clients["largest"], count, np.flatnonzero(free))
    return owners
