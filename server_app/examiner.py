"""Tests the global model."""

from typing import Any

from torch import nn

from attacks.adversary import Adversary
from workloads.datasets import Dataset
from workloads.metrics import class_accuracy, fairness
from workloads.training import accuracy, predict


class Examiner:
    """The only holder of test data."""

    def __init__(self, dataset: Dataset, adversary: Adversary) -> None:
        self.dataset, self._adversary = dataset, adversary
        # A trigger that does not fit is refused here, before training.
        self.has_backdoor = bool(adversary.backdoor_tests(dataset))

    def examine(self, model: nn.Module) -> dict[str, Any]:
        dataset = self.dataset
        labels, predicted = dataset.test.labels.numpy(), predict(model, dataset.test.inputs).numpy()
        groups = None if dataset.groups is None else dataset.groups.numpy()
        tests = self._adversary.backdoor_tests(dataset).values()
        return {
            "accuracy": int((predicted == labels).sum()) / len(labels),
            "attack_success_rate": max((accuracy(model, test) for test in tests), default=None),
            "class_accuracy": class_accuracy(labels, predicted, dataset.num_classes),
            **fairness(labels, predicted, dataset.num_classes, groups),
        }
