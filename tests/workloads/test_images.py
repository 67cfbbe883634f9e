import hashlib
import io
import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image

from run_config import RunConfig, SettingsError
from run_config.locations import BUILT_IN_DATASETS
from workloads.datasets import DATASETS, Request, folders, load_dataset, store
from workloads.workload import Workload


def save(path, level, mode="RGB", size=(8, 6)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size, level).convert(mode).save(path)


def levels(dataset, inputs):
    """The grey levels that standardised inputs came from."""
    return ((inputs - dataset.black) / (dataset.white - dataset.black) * 255).round().long()


@pytest.fixture
def folder(tmp_path):
    for i in range(10):
        save(tmp_path / "cifar10" / ["2", "10"][i % 2] / f"{i}.png", 200 * (i % 2) + i)
    return tmp_path / "cifar10"


def test_settings_know_the_built_in_names():
    assert tuple(DATASETS) == BUILT_IN_DATASETS


def test_a_folder_with_mixed_images_and_stray_files(folder):
    save(folder / "2" / "deep" / "a.PNG", 50, "RGBA", (20, 20))
    save(folder / "2" / "b.gif", 60, "P")
    Image.fromarray(np.full((3, 3), 70 * 257, np.uint16)).save(folder / "2" / "c.tif")
    save(folder / ".ipynb_checkpoints" / "d.png", 0)
    for stray in ("notes.txt", "2/Thumbs.db", "2/._0.png"):
        (folder / stray).write_text("stray")
    dataset = load_dataset(str(folder))
    assert (dataset.input_shape, dataset.black.shape) == ((3, 6, 8), (3, 1, 1))
    inputs, labels = map(torch.cat, zip(dataset.train, dataset.test, strict=True))
    found = levels(dataset, inputs)[:, 0, 0, 0]
    assert sorted(found[labels == 0].tolist()) == [0, 2, 4, 6, 8, 50, 60, 70]
    assert load_dataset(str(folder), image_size=4).input_shape == (3, 4, 4)


def test_a_given_split_is_kept_and_grey_stays_grey(tmp_path):
    for name, level in {"Train/a/1": 0, "Train/b/1": 100, "val/b/1": 200}.items():
        save(tmp_path / f"{name}.png", level, "L")
    dataset = load_dataset(str(tmp_path))
    assert (dataset.test.inputs.unique().tolist(), dataset.test.labels.tolist()) == ([3], [1])
    assert dataset.input_shape == (1, 6, 8)
    save(tmp_path / "val/c/1.png", 0)
    with pytest.raises(SettingsError, match=r"training images lack: \['c'\]"):
        load_dataset(str(tmp_path))


def test_faulty_folders_are_explained(folder):
    (folder / "2" / "torn.jpg").write_text("no image")
    for path, message in (
        (folder, r"torn\.jpg' cannot be read"),
        (folder / "2", "no images in class folders"),
        (folder.parent, "only the class 'cifar10'"),
        (folder / "3", "does not exist"),
    ):
        with pytest.raises(SettingsError, match=message):
            load_dataset(str(path))
    with pytest.raises(SettingsError, match="Set image-size"):
        load_dataset(str(folder), image_size=100_000)


def test_an_image_folder_stands_in_for_the_original_files(folder):
    dataset = load_dataset("cifar10", folder.parent, train_size=5, test_size=1)
    assert (len(dataset.train.labels), len(dataset.test.labels)) == (5, 1)
    assert load_dataset("cifar10", folder.parent, train_size=5, test_size=1) is dataset


def test_big_sets_are_decoded_once_until_a_file_or_the_store_changes(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "WORTH_STORING", 0)
    first = folders.image_folder(folder, Request("x"))
    with monkeypatch.context() as patch:
        patch.delattr(folders, "decode")
        again = folders.image_folder(folder, Request("x"))
    assert torch.equal(again.train.inputs, first.train.inputs) and again.notes == first.notes
    save(folder / "2" / "new.png", 9)
    assert len(folders.image_folder(folder, Request("x")).train.labels) == 9
    next(tmp_path.rglob("*.safetensors")).write_text("damaged")
    assert len(folders.image_folder(folder, Request("x")).train.labels) == 9


@pytest.mark.parametrize("name", ["cifar10", "femnist", "stl10", "tiny-imagenet"])
def test_with_data_dir_nothing_is_downloaded(tmp_path, name):
    with pytest.raises(SettingsError, match=f"holds no readable {name}.*Set data-dir"):
        load_dataset(name, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_cifar10_batches(tmp_path, monkeypatch):
    from torchvision.datasets import CIFAR10

    pixels = np.random.default_rng(0).integers(256, size=(2, 3072), dtype=np.uint8)
    content = pickle.dumps({"data": pixels, "labels": [3, 7], "label_names": list("0123456789")})
    (tmp_path / CIFAR10.base_folder).mkdir()
    for name in ("data_batch_1", "test_batch", "batches.meta"):
        (tmp_path / CIFAR10.base_folder / name).write_bytes(content)
    with pytest.raises(SettingsError, match="unchanged files"):  # so no strange pickle is opened
        load_dataset("cifar10", tmp_path)
    checksum = hashlib.md5(content).hexdigest()
    monkeypatch.setattr(CIFAR10, "train_list", [["data_batch_1", checksum]])
    monkeypatch.setattr(CIFAR10, "test_list", [["test_batch", checksum]])
    monkeypatch.setitem(CIFAR10.meta, "md5", checksum)
    dataset = load_dataset("cifar10", tmp_path)
    assert levels(dataset, dataset.test.inputs).flatten(1).tolist() == pixels.tolist()
    assert dataset.train.inputs.mean((0, 2, 3)).abs().max() < 1e-5
    assert dataset.train.labels.tolist() == [3, 7]


def test_stl10_binaries_are_stored_by_column_and_count_from_one(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(2, 3, 96, 96), dtype=np.uint8)
    (folder := tmp_path / "stl10_binary").mkdir()
    for part in ("train", "test"):
        (folder / f"{part}_X.bin").write_bytes(pixels.swapaxes(2, 3).tobytes())
        (folder / f"{part}_y.bin").write_bytes(bytes([1, 10]))
    dataset = load_dataset("stl10", tmp_path)
    assert np.array_equal(levels(dataset, dataset.train.inputs), pixels)
    assert dataset.test.labels.tolist() == [0, 9]


def test_tiny_imagenet_is_tested_on_its_annotated_validation_images(tmp_path):
    folder = tmp_path / "tiny-imagenet-200"
    for name, mode in {"train/n01/images/a": "L", "train/n02/images/a": "RGB"}.items():
        save(folder / f"{name}.JPEG", 80 * len(mode), mode, (64, 64))
    save(folder / "val/images/val_0.JPEG", 9, size=(64, 64))
    (folder / "train/n01/n01_boxes.txt").write_text("a.JPEG\t0\t0\t9\t9\n")
    (folder / "val/val_annotations.txt").write_text("val_0.JPEG\tn02\t0\t0\t9\t9\n")
    dataset = load_dataset("tiny-imagenet", tmp_path)
    assert (dataset.input_shape, dataset.test.labels.tolist()) == ((3, 64, 64), [1])


def write_leaf(folder):
    for part, count in (("train", 4), ("test", 1)):
        held = {f"f{i}": {"x": [[i / 255] * 784] * count, "y": [i] * count} for i in range(3)}
        content = {"users": list(held), "num_samples": [count] * 3, "user_data": held}
        (folder / part).mkdir(parents=True)
        (folder / part / "all_data_0.json").write_text(json.dumps(content))


def write_parquet(folder):
    arrow, parquet = (pytest.importorskip(name) for name in ("pyarrow", "pyarrow.parquet"))
    rows = []
    for i in [0, 1, 2] * 5:
        Image.new("L", (28, 28), i).save(png := io.BytesIO(), "PNG")
        image = {"bytes": png.getvalue(), "path": None}
        rows.append({"image": image, "writer_id": f"f{i}", "hsf_id": 0, "character": i})
    (folder / "data").mkdir(parents=True)
    parquet.write_table(arrow.Table.from_pylist(rows), folder / "data/train-00000-of-00001.parquet")


@pytest.mark.parametrize("write", [write_leaf, write_parquet])
def test_each_femnist_client_is_one_writer(tmp_path, write):
    write(tmp_path / "femnist")
    settings = {"dataset": "femnist", "data-dir": tmp_path, "clients": 2}
    workload = Workload(RunConfig.of(settings))
    dataset = workload.dataset
    assert (dataset.num_classes, dataset.input_shape) == (62, (1, 28, 28))
    writers = [int(name[1]) for name in workload.client_names]
    assert sorted(dataset.test.labels.tolist()) == writers
    for client, writer in enumerate(writers):
        held = dataset.train.select(workload.rows_of(client))
        assert held.labels.tolist() == levels(dataset, held.inputs)[:, 0, 0, 0].tolist()
        assert held.labels.tolist() == [writer] * 4
    with pytest.raises(SettingsError, match="from 3 sites"):
        Workload(RunConfig.of(settings | {"clients": 4}))
