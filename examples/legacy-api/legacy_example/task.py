"""The model and the data: scikit-learn's digits, so that nothing is downloaded."""

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

Data = tuple[Tensor, Tensor]


def make_model() -> nn.Module:
    return nn.Sequential(nn.Linear(64, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 10))


def load_data(partition: int, partitions: int) -> tuple[Data, Data]:
    """One node's training and test data."""
    images, digits = load_digits(return_X_y=True)
    inputs = torch.tensor(images[partition::partitions] / 16, dtype=torch.float32)
    labels = torch.tensor(digits[partition::partitions])
    cut = len(labels) * 4 // 5
    return (inputs[:cut], labels[:cut]), (inputs[cut:], labels[cut:])


def train(model: nn.Module, inputs: Tensor, labels: Tensor) -> float:
    optimizer = torch.optim.SGD(model.train().parameters(), lr=0.2)
    for _ in range(5):
        optimizer.zero_grad()
        loss = cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
    return loss.item()


@torch.no_grad()
def test(model: nn.Module, inputs: Tensor, labels: Tensor) -> tuple[float, float]:
    logits = model.eval()(inputs)
    return cross_entropy(logits, labels).item(), (logits.argmax(1) == labels).float().mean().item()
