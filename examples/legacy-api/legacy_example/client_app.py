"""A stock `NumPyClient`: it knows nothing of the defense."""

import torch
from flwr.client import Client, ClientApp, NumPyClient
from flwr.common import Config, Context, Metrics, NDArrays

from legacy_example import task


class DigitsClient(NumPyClient):
    def __init__(self, train_data: task.Data, test_data: task.Data) -> None:
        self.model, self.train_data, self.test_data = task.make_model(), train_data, test_data

    def fit(self, parameters: NDArrays, config: Config) -> tuple[NDArrays, int, Metrics]:
        self.load(parameters)
        loss = task.train(self.model, *self.train_data)
        weights = [value.numpy() for value in self.model.state_dict().values()]
        return weights, len(self.train_data[1]), {"train_loss": loss}

    def evaluate(self, parameters: NDArrays, config: Config) -> tuple[float, int, Metrics]:
        self.load(parameters)
        loss, accuracy = task.test(self.model, *self.test_data)
        return loss, len(self.test_data[1]), {"accuracy": accuracy}

    def load(self, parameters: NDArrays) -> None:
        tensors = map(torch.tensor, parameters)
        self.model.load_state_dict(dict(zip(self.model.state_dict(), tensors, strict=True)))


def client_fn(context: Context) -> Client:
    node = context.node_config
    data = task.load_data(int(node["partition-id"]), int(node["num-partitions"]))
    return DigitsClient(*data).to_client()


app = ClientApp(client_fn=client_fn)
