"""A run's data, its division among clients, and its model."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_model
from torch import nn

from run_config import RunConfig, SettingsError, random_stream
from run_config.user_code import find
from workloads.building import build
from workloads.datasets import Dataset, Request, load_dataset
from workloads.models import MODELS
from workloads.partitions import partition
from workloads.process import seeded


class Workload:
    def __init__(self, config: RunConfig) -> None:
        self.config = config
        self._factory = find("model", config.model, MODELS)
        self.device = _device(config.device)
        self.dataset = _dataset(config)
        sites = None if self.dataset.sites is None else self.dataset.sites.numpy()
        self._shards = partition(self.dataset.train.labels.numpy(), config, sites)

    @property
    def client_names(self) -> list[str]:
        """The sites' own names, where the sites are the clients. None looks like a number."""
        if self.config.partition == "natural":
            return [
                f"site {name}" if name.isdecimal() else name for name in self.dataset.site_names
            ]
        return [f"client {number}" for number in range(self.config.clients)]

    def rows_of(self, client: int) -> torch.Tensor:
        """Which rows of the training set this client holds."""
        return torch.from_numpy(self._shards[client])

    def new_model(self) -> nn.Module:
        """A model whose random weights depend on the seed alone."""
        with seeded(random_stream(self.config.seed, "model"), self.device):
            return build(self.config.model, self._factory, self.dataset).to(self.device)

    def initial_model(self) -> nn.Module:
        model, path = self.new_model(), self.config.initial_model
        if path is not None:
            try:
                _load(model, path / "model.safetensors" if path.is_dir() else path)
            except (OSError, RuntimeError, SafetensorError) as error:
                raise SettingsError(
                    f"initial-model must be the model.safetensors of a run of {self.config.model} "
                    f"on {self.config.dataset}. Reading {path} failed: {error}"
                ) from None
        return model


def _dataset(config: RunConfig) -> Dataset:
    choices = config.model_dump(include=set(Request._fields) - {"dataset", "data_dir"})
    writers = config.clients if config.dataset == "femnist" else None
    return load_dataset(config.dataset, config.data_dir, writers=writers, **choices)


def _load(model: nn.Module, path: Path) -> None:
    """The file may hold a tied weight under one of its names, or under all."""
    missing, surplus = load_model(model, path, strict=False)
    if odd := sorted({*missing, *set(surplus) - model.state_dict().keys()}):
        raise RuntimeError(f"only one of the model and the file has {', '.join(odd[:5])}.")


def _device(name: str) -> torch.device:
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if ("cuda:0" if name == "cuda" else name) not in available:
        raise SettingsError(
            f"There is no device {name!r} here. Set device to one of: {', '.join(available)}."
        )
    return torch.device(name)
