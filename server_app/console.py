"""What a run tells the person who watches it."""

import logging
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from run_config import RunConfig
from run_config.locations import nearby
from workloads.datasets import Dataset
from workloads.datasets.dataset import numbered
from workloads.unusual_clients import unusual_clients

logger = logging.getLogger("fedsieve")

LABELS = {
    "accuracy": "accuracy",
    "attack_success_rate": "attack success",
    "detection_accuracy": "detection accuracy",
    "false_positive_rate": "honest rejected",
    "false_negative_rate": "attackers missed",
}


def log_to_console(*, progress: bool = True) -> None:
    """One line for each round, in place of Flower's dozen."""
    logging.getLogger("flwr").setLevel(logging.ERROR)
    logging.getLogger("flwr.fedsieve").setLevel(logging.WARNING if progress else logging.ERROR)
    logger.setLevel(logging.INFO if progress else logging.WARNING)
    logger.handlers = [logging.StreamHandler(sys.stdout)]
    logger.propagate = False


def show_start(config: RunConfig, attackers: Sequence[int]) -> None:
    model, dataset, defense, attack = map(
        nearby, (config.model, config.dataset, config.defense, config.attack)
    )
    threat = f"{attack} by clients {_listed(attackers)}" if attackers else "no attack"
    data = f"{model} on {dataset}, {config.clients} clients ({config.partition})"
    logger.info("%s, defense %s, %s", data, defense, threat)
    if idle := config.idle_settings():
        logger.warning("No effect with this partition, schedule or attack: %s", ", ".join(idle))


def show_data(dataset: Dataset, config: RunConfig) -> None:
    """How the user's data was understood, so that a misreading shows at once."""
    if dataset.notes:
        sizes = len(dataset.train.labels), len(dataset.test.labels)
        logger.info(
            "%d training and %d test samples of shape %s", *sizes, list(dataset.input_shape)
        )
    for note in dataset.notes:
        logger.info("%s", note)
    if config.partition == "natural":
        logger.info("Clients: %s", numbered(dataset.site_names))
    for part, client in unusual_clients(config).items():
        logger.info("Client %d is the %s", client, part)


def show_round(
    metrics: Mapping[str, Any], rounds: int, rejected: Sequence[int | str], *, watch: bool
) -> None:
    position = f"round {metrics['round']:>{len(str(rounds))}}/{rounds}"
    rates = [
        f"{label} {metrics[key]:6.1%}"
        for key, label in LABELS.items()
        if metrics.get(key) is not None
    ]
    verb = "would reject" if watch else "rejected"
    logger.info("%s", "  ".join([position, *rates, f"{verb} {_listed(rejected)}"]))


def show_summary(summary: Mapping[str, Any], folder: object) -> None:
    logger.info("\nFinished in %.1f s", summary["seconds"])
    for key, label in LABELS.items():
        if summary[key] is not None:
            logger.info("  %-20s%6.1f%%", label, 100 * summary[key])
    if (lifespan := summary.get("backdoor_lifespan")) is not None:
        bound = " or more" if summary["backdoor_outlasted_run"] else ""
        logger.info("  %-20s%6d%s rounds", "backdoor lifespan", lifespan, bound)
    logger.info("Results: %s", folder)


def _listed(clients: Sequence[int | str], most: int = 12) -> str:
    shown = " ".join(map(str, clients[:most])) or "nobody"
    return f"{shown} and {len(clients) - most} more" if len(clients) > most else shown
