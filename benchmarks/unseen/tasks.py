"""Three workloads that need no download."""

import torch
from torch import Tensor, nn

Pair = tuple[Tensor, Tensor]
_WORDS, _LENGTH, _WIDTH = 60, 12, 16


def _split(inputs: Tensor, labels: Tensor) -> tuple[Pair, Pair]:
    return (inputs[800:], labels[800:]), (inputs[:800], labels[:800])


def sentences() -> tuple[Pair, Pair]:
    """Four topics, each with its own frequencies of words."""
    frequencies, labels = (1.2 * torch.randn(4, _WORDS)).softmax(dim=1), torch.randint(4, (2800,))
    return _split(torch.multinomial(frequencies[labels], _LENGTH, replacement=True), labels)


class Transformer(nn.Module):
    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.words = nn.Embedding(_WORDS, _WIDTH)
        self.places = nn.Parameter(0.5 * torch.randn(_LENGTH, _WIDTH))
        self.block = nn.TransformerEncoderLayer(_WIDTH, 2, 32, dropout=0, batch_first=True)
        self.head = nn.Linear(_WIDTH, num_classes)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.block(self.words(tokens) + self.places).mean(dim=1))


class LoRA(nn.Module):
    def __init__(self, inputs: int, outputs: int, rank: int = 8) -> None:
        super().__init__()
        self.base = nn.Linear(inputs, outputs).requires_grad_(False)
        self.down, self.up = nn.Linear(inputs, rank, False), nn.Linear(rank, outputs, False)
        nn.init.zeros_(self.up.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.base(inputs) + self.up(self.down(inputs))


def adapted(in_features: int, num_classes: int) -> nn.Module:
    """Adapters and a head on a frozen, random base."""
    layers = LoRA(in_features, 96), nn.GELU(), LoRA(96, 96), nn.GELU()
    return nn.Sequential(nn.Flatten(), *layers, nn.Linear(96, num_classes))


def signals() -> tuple[Pair, Pair]:
    """Two noisy leads in raw units. The classes differ in frequency, and are unequally common."""
    labels = torch.multinomial(torch.tensor([4.0, 3, 2, 2, 1]), 2800, replacement=True)
    angles = (0.4 + 0.25 * labels.view(-1, 1, 1)) * torch.arange(32) + 7 * torch.rand(2800, 2, 1)
    return _split(80 + 20 * angles.sin() + 18 * torch.randn_like(angles), labels)


def convolutional(in_channels: int, num_classes: int) -> nn.Module:
    return nn.Sequential(
        nn.BatchNorm1d(in_channels),
        *(nn.Conv1d(in_channels, 12, 7), nn.BatchNorm1d(12), nn.ReLU()),
        *(nn.Conv1d(12, 16, 5, stride=2), nn.BatchNorm1d(16), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(16 * 11, num_classes)),
    )
