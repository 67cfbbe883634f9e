"""Users' factories. This file is also the module that holds them."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils.data import TensorDataset, random_split

from fedsieve.cli import main
from run_config import RunConfig, SettingsError
from tests.runs.helpers import lines, outcome, simulate
from workloads.datasets import Request
from workloads.datasets.factory import from_factory
from workloads.workload import Workload


def linear(inputs=64, outputs=10):
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, outputs))


class Text(nn.Module):
    """Frozen, tied, unused and sparse weights, with dropout and BatchNorm."""

    def __init__(self, num_classes=99):
        super().__init__()
        self.words = nn.Embedding(6, 4, sparse=True)
        self.frozen = nn.Linear(4, 4).requires_grad_(False)
        tied = nn.Linear(4, 4)
        self.body = nn.Sequential(tied, nn.BatchNorm1d(4), nn.Dropout(0.2), tied)
        self.head, self.unused = nn.Linear(4, num_classes), nn.Linear(1, 1)

    def forward(self, tokens):
        return self.head(self.body(self.frozen(self.words(tokens).mean(1))))


def tokens():
    labels = torch.arange(119) % 2
    return random_split(
        TensorDataset(torch.randint(3, (119, 5)) + 3 * labels[:, None], labels), [99, 20]
    )


def model_from(factory, monkeypatch):
    monkeypatch.setitem(globals(), "under_test", factory)
    return Workload(RunConfig(model=f"{__name__}:under_test")).new_model()


@pytest.mark.parametrize(
    "factory",
    [
        linear,
        lambda s, k: linear(s[1] * s[2], k),
        lambda s, /, num_classes=3: linear(s[1] * s[2], num_classes),
        lambda n_classes, *, input_shape: linear(input_shape[1] ** 2, n_classes),
        lambda num_classes: linear(64, num_classes),
        lambda in_features, k, hidden=7: linear(in_features, k),
        lambda: nn.Sequential(nn.Flatten(), nn.LazyLinear(10)),
    ],
)
def test_the_signatures_that_users_write(factory, monkeypatch):
    first, second = (model_from(factory, monkeypatch)[1].weight for _ in range(2))
    assert first.shape == (10, 64) and torch.equal(first, second)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: linear(30), r"inputs of shape \[1, 8, 8\] in 10 classes.*cannot be multiplied"),
        (lambda: linear(64, 1), r"has shape \[2, 1\], not \[2, 10\]"),
        (lambda: linear().requires_grad_(False), "no trainable parameter"),
        (lambda: None, "returned a NoneType"),
        (lambda a, b, c: None, "missing 1 required"),
        (linear(), "is an object"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(factory, message, monkeypatch):
    with pytest.raises(SettingsError, match=message):
        model_from(factory, monkeypatch)


def test_an_awkward_model_learns_tokens_and_repeats_itself(tmp_path):
    settings = {"model": f"{__name__}:Text", "dataset": f"{__name__}:tokens", "clients": 3}
    settings |= {"defense": "fedavg", "batch-size": 8, "rounds": 6, "optimizer": "adam", "lr": 0.03}
    before = torch.get_rng_state()
    assert simulate(tmp_path / "a", **settings)["accuracy"] >= 0.9  # 33 rows leave a batch of one
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    simulate(tmp_path / "b", **settings)
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b")
    start, end = (
        Workload(RunConfig.of(settings | {"initial-model": path})).initial_model()
        for path in (None, tmp_path / "a")
    )
    torch.testing.assert_close(start.frozen.weight, end.frozen.weight)
    assert not torch.equal(start.head.weight, end.head.weight)


def test_arrays_names_images_and_unseeded_splits():
    pair = (np.array([[1.0, 5], [3, 4], [2, 0]]), ["b", "a", "b"])
    table = from_factory(lambda: {"train": pair, "test": pair}, Request("x"))
    assert (table.train.labels.tolist(), table.train.inputs.dtype) == ([1, 0, 1], torch.float32)
    assert (table.black.tolist(), table.white.tolist()) == ([1, 0], [3, 5])
    items = [(Image.new("RGB", (4, 2), (255, 0, 0)), i) for i in range(3)]
    images = from_factory(lambda data_dir: (items, items), Request("x", Path("d"), train_size=2))
    assert (images.train.inputs.shape, images.white.flatten().tolist()) == ((2, 3, 2, 4), [1, 0, 0])
    first, second = (from_factory(tokens, Request("x")).train.inputs for _ in range(2))
    assert torch.equal(first, second) and first.dtype == torch.int64


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ((np.ones((3, 2)), [0, 1]), "3 inputs for 2 labels"),
        ((np.ones((3, 2)), [0, 1, -1]), "whole numbers from 0"),
        ((np.ones((3, 2)), [0, 1, 0.5]), "whole numbers from 0"),
        ((np.ones((3, 2)), np.eye(3)), "one-hot"),
        ((np.full((3, 2), np.nan), [0, 1, 0]), "NaN"),
        (None, "must return"),
    ],
)
def test_faulty_data_is_refused(part, message):
    with pytest.raises(SettingsError, match=message):
        from_factory(lambda: (part, part), Request("x"))


def test_the_example(tmp_path, capsys):
    example = shutil.copytree(Path(__file__).parents[2] / "examples/own-workload", tmp_path / "own")
    runpy.run_path(str(example / "make_data.py"))
    flags = ["--attack", "sign-flip", "--defense", "multi-krum", "--out", str(tmp_path / "run")]
    main(["run", "--config", str(example / "run.toml"), "--rounds", "5", *flags])
    assert lines(tmp_path / "run", "rounds.jsonl")[-1]["accuracy"] > 0.9
    assert "rejected 'Hospital " in capsys.readouterr().out
