"""A run's data, its division among clients, and its model."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load_model
from torch import nn

from run_config import RunConfig, SettingsError, lookup, random_stream
from workloads.datasets import load_dataset
from workloads.models import MODELS
from workloads.partitions import Indices, partition


class Workload:
    def __init__(self, config: RunConfig) -> None:
        self.config = config
        self._factory = lookup("model", config.model, MODELS)
        self.device = _device(config.device)
        self.dataset = load_dataset(config.dataset, config.data_dir)
        self._shards: list[Indices] = partition(self.dataset.train.labels.numpy(), config)

    def rows_of(self, client: int) -> torch.Tensor:
        """Which rows of the training set this client holds."""
        return torch.from_numpy(self._shards[client])

    def new_model(self) -> nn.Module:
        """A model whose random weights depend on the seed alone."""
        with torch.random.fork_rng(devices=[]):
            seed = random_stream(self.config.seed, "model").integers(2**63)
            torch.default_generator.manual_seed(int(seed))
            return self._factory(self.dataset.input_shape, self.dataset.num_classes).to(self.device)

    def initial_model(self) -> nn.Module:
        model, path = self.new_model(), self.config.initial_model
        if path is not None:
            try:
                load_model(model, path / "model.safetensors" if path.is_dir() else path)
            except (OSError, RuntimeError, SafetensorError) as error:
                raise SettingsError(
                    f"initial-model must be the model.safetensors of a run of {self.config.model} "
                    f"on {self.config.dataset}. Reading {path} failed: {error}"
                ) from None
        return model


def _device(name: str) -> torch.device:
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if ("cuda:0" if name == "cuda" else name) not in available:
        raise SettingsError(
            f"There is no device {name!r} here. Set device to one of: {', '.join(available)}."
        )
    return torch.device(name)
