import pytest
import torch
from torch import nn

from attacks.untargeted.quiet import ForgedBuffers, HiddenPush
from tests.attacks.helpers import dataset, linear, turn
from tests.runs.helpers import lines, simulate


def normed(input_shape, num_classes):
    return nn.Sequential(
        nn.Flatten(), nn.Linear(64, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, num_classes)
    )


def test_the_hidden_push_points_up_the_loss():
    # Both classes have a half, so the gradient is (-1/2, 1/2) times the input.
    at = turn(dataset([[2.0]], [0], classes=2), linear([[0], [0]]))
    assert HiddenPush().learn(at)["push"].tolist() == pytest.approx([-(0.5**0.5), 0.5**0.5])


def test_the_hidden_push_keeps_the_honest_length():
    at = turn(memory={"push": torch.tensor([0.0, 1])})
    sent = HiddenPush(strength=4 / 3).distort(torch.tensor([15.0, 0]), at)
    assert sent.tolist() == pytest.approx([9, 12])  # (15, 20), shortened to 15


@pytest.mark.parametrize(
    ("options", "mean", "variance"),
    [
        ({"strength": 3}, [6, 9], [4, 9]),
        ({"strength": 40}, [80, 99], [4, 9]),
        ({"strength": 3, "statistic": "variance"}, [0, 0], [36, 81]),
        ({"strength": 40, "statistic": "variance"}, [0, 0], [6400, 9801]),
    ],
)
def test_statistics_are_forged_up_to_what_validation_admits(options, mean, variance):
    attack, model = ForgedBuffers(**options), nn.BatchNorm1d(2)
    at = turn(model=model, memory=attack.learn(turn(model=model)))
    trained = dict(model.named_buffers()) | {"running_var": torch.tensor([4.0, 9])}
    sent = attack.distort_buffers(trained, at)
    assert sent["running_mean"].abs().tolist() == mean
    assert sent["running_var"].tolist() == variance and sent["num_batches_tracked"] == 0


def test_forged_buffers_pass_validation_and_wreck_the_model(tmp_path):
    settings = {"model": f"{__name__}:normed", "defense": "median", "rounds": 6}
    forged = simulate(tmp_path / "forged", attack="forged-buffers", **settings)
    assert all(each["accepted"] for each in lines(tmp_path / "forged", "verdicts.jsonl"))
    assert forged["accuracy"] < simulate(tmp_path / "clean", **settings)["accuracy"] - 0.3


def test_forged_buffers_say_once_that_a_model_has_none(tmp_path, caplog):
    simulate(tmp_path, attack="forged-buffers", defense="fedavg", rounds=2)
    assert caplog.text.count("forged-buffers does nothing") == 1
