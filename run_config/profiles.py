"""Presets: two that fit two cores, and the papers' full settings."""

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

PROFILES: dict[str, dict[str, Any]] = {
    "safefl": _SAFEFL,
    "gan": _GAN,
    "safefl-paper": _SAFEFL | {"rounds": 1000, "lr_schedule": "step"},
    "gan-paper": _GAN | {"rounds": 100, "local_epochs": 10, "lr": 0.01},
}
