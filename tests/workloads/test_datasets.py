import struct

import numpy as np
import pytest
import torch
from filelock import FileLock, Timeout

from run_config import SettingsError
from run_config.cache import cache_folder
from workloads.datasets import load_dataset


def write_idx(path, array):
    header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    path.write_bytes(header + array.astype(np.uint8).tobytes())


@pytest.mark.parametrize(
    ("name", "folder"), [("mnist", "MNIST"), ("fashion-mnist", "FashionMNIST")]
)
def test_idx_files_are_read_and_standardised_by_the_training_set(tmp_path, name, folder):
    raw = tmp_path / folder / "raw"
    raw.mkdir(parents=True)
    for part, levels in (("train", [0, 100]), ("t10k", [200, 50])):
        write_idx(
            raw / f"{part}-images-idx3-ubyte", np.ones((2, 28, 28)) * np.reshape(levels, (2, 1, 1))
        )
        write_idx(raw / f"{part}-labels-idx1-ubyte", np.array([0, 9]))

    dataset = load_dataset(name, tmp_path)
    assert dataset.train.inputs[:, 0, 0, 0].tolist() == [-1, 1]
    assert dataset.test.inputs[:, 0, 0, 0].tolist() == [3, 0]
    assert (dataset.input_shape, dataset.num_classes, dataset.white) == (
        (1, 28, 28),
        10,
        torch.tensor(4.1),
    )


def test_a_folder_without_the_files_is_named_and_left_empty(tmp_path):
    with pytest.raises(SettingsError, match="unzipped IDX files in MNIST/raw"):
        load_dataset("mnist", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_digits_are_split_without_loss():
    dataset = load_dataset("digits", None)
    assert (len(dataset.train.labels), len(dataset.test.labels)) == (1437, 360)
    assert dataset.train.inputs.max() == pytest.approx(dataset.white.item())


def test_a_download_holds_its_data_sets_lock(monkeypatch):
    def download(root, train, download):
        with pytest.raises(Timeout):
            FileLock(cache_folder() / "mnist.lock").acquire(blocking=False)
        raise OSError("no network")

    monkeypatch.setattr("torchvision.datasets.MNIST", download)
    with pytest.raises(SettingsError, match=r"mnist was not downloaded \(no network"):
        load_dataset("mnist")
