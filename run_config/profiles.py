"""Presets: three that fit two cores, and the papers' full settings."""

from typing import Any

_SAFEFL = {
    "dataset": "mnist",
    "model": "cnn",
    "partition": "label-groups",
    "q": 0.5,
    "clients": 100,
    "local_steps": 1,
    "batch_size": 64,
    "lr": 0.1,
    "rounds": 200,
    "defense": "safefl-cl",
    "evaluate_every": 10,
}

_GAN = {
    "dataset": "fashion-mnist",
    "model": "lenet5",
    "partition": "dirichlet",
    "alpha": 0.9,
    "clients": 100,
    "participation": 0.1,
    "local_epochs": 2,
    "batch_size": 128,
    "lr": 0.05,
    "momentum": 0.9,
    "nesterov": True,
    "weight_decay": 1e-4,
    "rounds": 60,
    "defense": "gan-mixed-1",
}

_SILO = {
    "dataset": "cifar10",
    "train_size": 10_000,
    "test_size": 2_000,
    "model": "resnet20",
    "partition": "dirichlet",
    "alpha": 0.5,
    "largest_share": 0.5,
    "clients": 10,
    "malicious": 0.2,
    "local_steps": 4,
    "batch_size": 32,
    "lr": 0.1,
    "rounds": 40,
    "evaluate_every": 10,
}

PROFILES: dict[str, dict[str, Any]] = {
    "safefl": _SAFEFL,
    "gan": _GAN,
    "silo": _SILO,
    "safefl-paper": _SAFEFL | {"rounds": 1000, "lr_schedule": "step"},
    "gan-paper": _GAN | {"rounds": 100, "local_epochs": 10, "lr": 0.01},
}
