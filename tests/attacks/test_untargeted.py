import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from attacks.untargeted.fake_clients import MPAF, PoisonedFL, follows
from attacks.untargeted.optimised import MinMax, MinSum
from attacks.untargeted.simple import LabelFlip, Noise, SignFlip
from attacks.untargeted.statistical import IPM, Lie, Trim, lie_z
from tests.attacks.helpers import blank, turn, view
from workloads.datasets import Samples


def crafted(attack, visible):
    return attack.craft(attack.observe(view(visible)), turn()).tolist()


def crafted_range(attack, visible, model, full_knowledge=True):
    intelligence = attack.observe(view(visible, full_knowledge=full_knowledge))
    draws = torch.stack(
        [attack.craft(intelligence, turn(start=model, client=each)) for each in range(500)]
    )
    return draws.amin(dim=0).tolist(), draws.amax(dim=0).tolist()


def test_trim_on_updates_covers_all_four_cases():
    # Rising with a positive and a negative minimum, falling with a positive and a negative maximum.
    low, high = crafted_range(Trim(on="updates"), [[2.0, -1, 1, -2], [4, 5, -5, -6]], [9.0] * 4)
    assert low == pytest.approx([1, -2, 1, -2], abs=0.02)
    assert high == pytest.approx([2, -1, 2, -1], abs=0.02)


def test_trim_on_weights_moves_the_whole_weight():
    # Weights 11..13 rise, so attackers send 5.5..11; weights -13..-11 fall, so -11..-5.5.
    low, high = crafted_range(Trim(), [[1.0, -1], [3, -3]], [10.0, -10])
    assert low == pytest.approx([-4.5, -1], abs=0.1)
    assert high == pytest.approx([1, 4.5], abs=0.1)


def test_trim_with_partial_knowledge_sits_three_to_four_deviations_out():
    low, high = crafted_range(Trim(), [[1.0, -1], [3, -5]], [10.0, 10], full_knowledge=False)
    assert low == pytest.approx([-2, 3], abs=0.05)
    assert high == pytest.approx([-1, 5], abs=0.05)


def test_lie_adds_z_deviations():
    assert crafted(Lie(strength=1.5), [[1, 0], [3, 8]]) == [3.5, 10]


@pytest.mark.parametrize(
    ("clients", "attackers", "z"), [(100, 30, 0.5244), (10, 1, 1.5), (10, 6, 1.5), (1, 1, 1.5)]
)
def test_lies_z(clients, attackers, z):
    assert lie_z(clients, attackers) == pytest.approx(z, abs=1e-4)


def test_ipm_turns_the_mean_round():
    assert crafted(IPM(strength=0.5), [[1, 0], [3, -8]]) == [-1, 2]


@pytest.mark.parametrize(("attack", "sent"), [(SignFlip(), -10), (LabelFlip(), 8)])
def test_the_update_is_scaled_and_not_the_weights(attack, sent):
    assert attack.distort(torch.tensor([2.0]), turn(start=[7])).item() == sent


@pytest.mark.parametrize(("mapping", "flipped"), [("next", [1, 9, 0]), ("reverse", [9, 1, 0])])
def test_labels_are_flipped_among_all_classes(mapping, flipped):
    batch = Samples(torch.zeros(3, 1), torch.tensor([0, 8, 9]))
    poisoned = LabelFlip(mapping=mapping).poison(batch, turn(blank(1, classes=10)))
    assert poisoned.labels.tolist() == flipped


def noisy(attack, **who):
    intelligence = attack.observe(view([[0.0] * 4000], own=[[5.0] * 4000, [9.0] * 4000]))
    return attack.craft(intelligence, turn(start=[100] * 4000, **who))


def test_noise_is_uniform_round_one_update_shared_and_new_in_each_round():
    sent = noisy(Noise())
    assert [sent.min(), sent.max(), sent.std()] == pytest.approx([4.5, 5.5, 12**-0.5], abs=0.01)
    assert sent.equal(noisy(Noise(), client=1)) and not sent.equal(noisy(Noise(), round=2))


def test_normal_noise_replaces_the_update():
    sent = noisy(Noise(distribution="normal", strength=2))
    assert [sent.mean(), sent.std()] == pytest.approx([0, 2], abs=0.1)


@pytest.mark.parametrize(
    ("attack", "sent"),
    [
        # The mean is 3, the diameter 7, and the distances from the mean are 3, 1 and 4.
        (MinMax(direction="deviation"), 7),
        (MinMax(), 0),
        (MinMax(direction="sign", strength=0.5), 1.5),
        (MinSum(), -1),  # 1 + 9 + 64, like 49 + 25 for the update 7
        (MinSum(limit="smallest"), 2),  # the update 2 has the smallest sum
    ],
)
def test_min_max_and_min_sum_on_a_line(attack, sent):
    assert crafted(attack, [[0], [2], [7]]) == pytest.approx([sent], abs=1e-5)


@given(st.integers(0, 999), st.integers(1, 8), st.sampled_from(["deviation", "mean", "sign"]))
def test_min_max_and_min_sum_reach_their_limits_exactly(seed, count, direction):
    visible = torch.randn(count, 6, generator=torch.Generator().manual_seed(seed)) * 1000
    among = torch.cdist(visible, visible)
    far, summed = (
        (torch.tensor(crafted(kind(direction=direction), visible)) - visible).norm(dim=1)
        for kind in (MinMax, MinSum)
    )
    assert far.max() == pytest.approx(among.max().item(), rel=1e-4)
    assert summed.square().sum() == pytest.approx(among.square().sum(dim=1).max().item(), rel=1e-4)


def test_mpaf_pulls_everyone_towards_one_base_in_every_round():
    def base(start, **who):
        sent = MPAF(strength=4).distort(torch.ones(100), turn(start=[start] * 100, **who))
        return start + sent / 4

    assert base(1, round=7, client=3).tolist() == pytest.approx(base(0).tolist(), abs=1e-6)
    assert 0.09 < base(0).abs().max() <= 0.1 and not base(0).equal(base(0, seed=1))


def test_mpaf_stays_within_what_validation_admits():
    sent = MPAF().distort(torch.zeros(2), turn(start=[3e15, 4e15]))
    assert sent.tolist() == pytest.approx([-6e16 - 3e15, -8e16 - 4e15], rel=1e-4)


def remembered(attack, models):
    """The memory after seeing these global models, by round."""
    memory = {}
    for round, start in models.items():
        memory = attack.learn(turn(start=start, round=round, memory=memory))
    return memory


def test_poisonedfl_sizes_its_push_by_the_change_that_it_did_not_cause():
    attack = PoisonedFL(strength=2)
    signs = attack.signs(turn(start=[0, 0]))
    models = {1: [0, 0]}
    assert remembered(attack, models)["update"].tolist() == [0, 0]
    models[2] = (signs * torch.tensor([3, -4])).tolist()
    assert (remembered(attack, models)["update"] * signs).tolist() == pytest.approx([6, 8])
    # Two rounds of (0, 10) each, less the own push at that length, (6, 8), leave sizes (6, 2).
    models[4] = (signs * torch.tensor([3, 16])).tolist()
    memory = remembered(attack, models)
    sent = attack.distort(torch.ones(2), turn(memory=memory)) * signs
    assert sent.tolist() == pytest.approx([20 * 6 / 40**0.5, 20 * 2 / 40**0.5])


@pytest.mark.parametrize(("way", "first", "last"), [(1, 8, 8), (-1, 8, 5.6), (-1, 0.7, 0.7)])
def test_poisonedfl_eases_off_when_the_model_does_not_follow(way, first, last):
    attack = PoisonedFL(strength=first, test_every=2)
    signs = attack.signs(turn(start=[0] * 100))
    models = {round: (way * round * signs).tolist() for round in (1, 2, 3, 4)}
    assert remembered(attack, models)["c"] == pytest.approx(last)


@pytest.mark.parametrize(("size", "least"), [(139_960, 70_415), (717_924, 359_948)])
def test_poisonedfls_threshold_is_that_of_the_authors(size, least):
    for agreeing in (least - 1, least):
        change = torch.where(torch.arange(size) < agreeing, 1, -1)
        assert follows(change, torch.ones(size)) == (agreeing == least)
