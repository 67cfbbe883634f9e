import numpy as np
import pytest
import torch

from fedsieve import GanAuth
from strategies.parts.generator import Generator
from strategies.parts.scoring import score
from tests.defenses.rounds import Federation, accepted

VARIANTS = ["fixed", "clustered", "mean", "median", "mixed-1", "mixed-2"]


def passing(defense, scores):
    return np.flatnonzero(defense.passes(np.array(scores, dtype=float))[0]).tolist()


@pytest.mark.parametrize(
    ("variant", "losses", "expected"),
    [
        ("median", [1, 2, 3, 4, 6, 8, 25], [0, 1, 2, 3]),
        ("mean", [1, 2, 3, 4, 6, 8, 25], [0, 1, 2, 3, 4]),  # 7
        ("mixed-1", [1, 2, 3, 4, 6, 8, 25], [0, 1, 2, 3]),  # the median, 4
        ("mixed-1", [0, 1, 8, 9, 9], [0, 1]),  # the mean, 5.4
        ("mixed-2", [1, 2, 3, 4, 5, 6, 28], [0, 1, 2, 3, 4]),  # (7 + 4) / 2
        ("clustered", [1, 9, 9.5, 10, 10.5], [0]),  # the best cluster, however small
        ("mean", [0.7] * 3, [0, 1, 2]),
        ("clustered", [0.7], [0]),
    ],
)
def test_thresholds_on_loss_and_their_mirror_on_accuracy(variant, losses, expected):
    assert passing(GanAuth(variant=variant), losses) == expected
    assert (
        passing(GanAuth(variant=variant, metric="accuracy"), 1 - np.array(losses) / 32) == expected
    )


def test_fixed_thresholds():
    assert passing(GanAuth(variant="fixed"), [0.79, 0.8, 1.0]) == [1, 2]
    assert passing(GanAuth(variant="fixed", metric="loss", threshold=2), [1, 2, 3]) == [0, 1]


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_drops_attackers_after_a_robust_warm_up(variant):
    federation, defense = Federation(), GanAuth(variant=variant, warmup_rounds=3)
    for _ in range(3):
        assert "Krum" in federation.play(defense).verdicts[0].reason
    decision = federation.play(defense)
    assert accepted(decision) and {6, 7}.isdisjoint(accepted(decision))
    assert variant in decision.verdicts[0].reason


def test_a_trusted_warm_up_counts_only_those_nodes():
    federation, defense = Federation(), GanAuth(warmup="trusted", trusted=[1, 3], warmup_rounds=2)
    assert [accepted(federation.play(defense)) for _ in range(2)] == [[1, 3], [1, 3]]
    assert "synthetic" in federation.play(defense).verdicts[0].reason


def test_a_pretrained_model_is_filtered_from_the_first_round():
    assert "synthetic" in Federation().play(GanAuth(warmup="pretrained")).verdicts[0].reason


def test_the_default_warm_up_trusts_nobody_and_is_short():
    assert GanAuth().warmup == "robust" and GanAuth().warmup_rounds <= 25


def test_the_generator_learns_what_the_global_model_calls_each_class():
    round, generator, random = (
        Federation().next_round(),
        Generator(steps=60),
        torch.Generator().manual_seed(0),
    )
    round.updates.zero_()
    fresh = generator.initial_weights(round.network, random)
    trained = generator.train(fresh, round, random)
    assert score(round, generator.probes(fresh, round.network), "accuracy")[0] < 0.6
    assert score(round, generator.probes(trained, round.network), "accuracy")[0] > 0.95
    assert torch.equal(trained["latents"], fresh["latents"])


@pytest.mark.parametrize(
    "options",
    [
        {"warmup": "trusted"},
        {"trusted": [1]},
        {"threshold": 0.5},
        {"variant": "fixed", "metric": "loss"},
        {"variant": "fixed", "threshold": 80},
    ],
)
def test_options_that_contradict_are_refused(options):
    with pytest.raises(ValueError, match=r"trusted|threshold"):
        GanAuth(**options)
