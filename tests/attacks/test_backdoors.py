from itertools import product

import pytest
import torch

from attacks.backdoors.boosted import DBA, Scaling
from attacks.backdoors.learning import least_used
from attacks.backdoors.projected import Neurotoxin, PGDBackdoor
from attacks.backdoors.two_phase import TwoPhase
from attacks.turn import Turn
from tests.attacks.helpers import MNIST_LIKE, blank, dataset, linear, lit, turn
from tests.attacks.own_code import Shaped

BLANK = MNIST_LIKE.train


@pytest.mark.parametrize(
    ("attack", "factor"), [(Scaling(), 30), (DBA(), 30), (DBA(strength=3), 3), (TwoPhase(), 1)]
)
def test_the_update_is_boosted_and_not_the_model(attack, factor):
    assert attack.distort(torch.tensor([2.0]), turn(start=[7])).item() == 2 * factor


def test_scaling_trains_on_the_batch_and_its_triggered_copies():
    inputs, labels = Scaling().poison(BLANK, turn())
    assert labels.tolist() == BLANK.labels.tolist() + [0] * 64
    assert lit(inputs[63]) == set()
    assert lit(inputs[64]) == {(26, 26), (24, 26), (26, 24), (25, 25)}


@pytest.mark.parametrize("team_size", [1, 2, 3, 4, 9])
def test_dba_pieces_add_up_to_the_trigger_for_any_team(team_size):
    batches = [
        DBA().poison(BLANK, turn(rank=rank, team_size=team_size, client=seed))
        for rank in range(team_size)
        for seed in range(20)
    ]
    assert all(len(lit(batch.inputs[19])) == 4 and not lit(batch.inputs[20]) for batch in batches)
    assert batches[0].labels.tolist() == [2] * 20 + BLANK.labels[20:].tolist()
    whole = set(product((0, 3), (0, 1, 2, 3, 6, 7, 8, 9)))
    assert set().union(*(lit(batch.inputs[0]) for batch in batches)) == whole
    assert lit(DBA().backdoor_test(MNIST_LIKE, {}).inputs[0]) == whole


def test_dba_has_its_cifar_trigger_on_larger_images():
    (image, *_) = DBA().backdoor_test(blank(3, 32, 32), {}).inputs
    assert lit(image) == set(product((0, 4), (*range(6), *range(9, 15))))


def test_a_trigger_is_white_in_each_channel_of_an_oblong_image():
    data = blank(3, 20, 40, white=torch.tensor([3.0, 4, 5]).view(3, 1, 1))
    image = Scaling().backdoor_test(data, {}).inputs[0]
    assert lit(image) == {(18, 38), (16, 38), (18, 36), (17, 37)}
    assert image[:, 18, 38].tolist() == [3, 4, 5]


@pytest.mark.parametrize(
    ("attack", "row"), [(Scaling(), [0, 0, 0, 0, 4, 5, 0]), (DBA(), [0, 1, 2, 0, 0, 0, 0])]
)
def test_in_a_table_a_trigger_is_some_varying_columns_at_their_highest(attack, row):
    table = blank(7, black=torch.zeros(7), white=torch.tensor([0.0, 1, 2, 3, 4, 5, 0]))
    assert attack.backdoor_test(table, {}).inputs[0].tolist() == row


def test_tokens_stay_tokens():
    tokens = dataset(torch.ones(2, 4, dtype=torch.long), [0, 1], black=0, white=49)
    stamped = Scaling().backdoor_test(tokens, {}).inputs
    assert stamped.tolist() == [[1, 1, 49, 49]] and stamped.dtype == torch.long


def test_success_is_measured_on_other_classes_only():
    assert Scaling(target=5).backdoor_test(MNIST_LIKE, {}).labels.tolist() == [5] * 56
    assert not BLANK.inputs.any()


def test_with_two_classes_a_default_target_gives_way_and_a_chosen_one_is_refused():
    binary = dataset(torch.zeros(2, 4), [0, 1], classes=2)
    assert DBA().backdoor_test(binary, {}).labels.tolist() == [1]
    with pytest.raises(ValueError, match="from 0 to 1"):
        DBA(target=2).check(binary)


def test_the_two_phase_backdoor_is_tested_on_its_source_class():
    inputs, labels = TwoPhase().backdoor_test(MNIST_LIKE, {})
    assert labels.tolist() == [2] * 8
    assert lit(inputs[0]) == set(product((2, 4), (*range(2, 9), *range(10, 17))))


@pytest.mark.parametrize(
    ("labels", "phases"),
    [([0, 1, 3], [[2] * 5, sorted([0, 1, 2, 3] * 5)]), ([1, 3], [[1] * 10 + [3] * 10])],
    ids=["copies, then all", "no source class"],
)
def test_the_two_phases(monkeypatch, labels, phases):
    seen = []

    def train(self, batches):
        seen.append(sorted(label for batch in batches for label in batch.labels.tolist()))

    monkeypatch.setattr(Turn, "train", train)
    TwoPhase().train(turn(dataset(torch.zeros(len(labels), 4), labels), local_epochs=10))
    assert seen == phases


def one_sample(**settings):
    """The sample (0, 4) of class 1, whose copy is (2, 4) of class 0, on a model of zeros.

    Their gradients are (0, 2, 0, -2) and (-1, -2, 1, 2), so a step at rate 1 is (.5, 0, -.5, 0).
    """
    table = dataset([[0.0, 4]], [1], classes=2, white=[2.0, 4])
    return turn(table, linear([[0, 0], [0, 0]]), **{"lr": 1, **settings})


def trained(attack, attacker):
    attack.train(attacker)
    return attack.distort(attacker.update(), attacker).tolist()


@pytest.mark.parametrize(
    ("attack", "step"),
    [
        (Neurotoxin(keep=1), 0.5),
        (Neurotoxin(keep=1, lr=0.1), 0.05),
        (PGDBackdoor(radius=9), 0.5),
        (PGDBackdoor(radius=0.1 * 2**0.5), 0.1),
        (PGDBackdoor(radius=0.1 * 2**0.5, strength=5), 0.1),
        (PGDBackdoor(strength=100), 2),  # as long as the honest update
    ],
)
def test_one_poisoned_step(attack, step):
    assert trained(attack, one_sample()) == pytest.approx([step, 0, -step, 0])


def test_pgd_projects_after_every_step_and_not_just_at_the_end():
    lengths, attacker = [], one_sample(local_epochs=3)
    attacker.model.register_forward_hook(lambda *_: lengths.append(float(attacker.update().norm())))
    trained(PGDBackdoor(radius=0.1), attacker)
    assert lengths == pytest.approx([0, 0.1, 0.1])


def test_the_distance_penalty_has_a_gradient():
    # At a tiny rate the task moves 0.8 * 0.5 in each step; the second comes back 0.2 / sqrt(2).
    sent = trained(PGDBackdoor(radius=9, alpha=0.8), one_sample(local_epochs=2, lr=1e-4))
    assert sent[0] == pytest.approx(1e-4 * (0.8 - 0.2 / 2**0.5), rel=1e-3)


def test_the_least_used_coordinates_are_ranked_by_absolute_value():
    assert least_used(torch.tensor([-9.0, 1, -2, 5]), 0.5).tolist() == [False, True, True, False]
    assert least_used(torch.zeros(100), Neurotoxin().keep).sum() == 95


def test_neurotoxin_masks_by_the_clean_gradient_or_else_the_last_global_update():
    attack = Neurotoxin(keep=0.5, usage="global-update")
    memory = attack.learn(one_sample())
    assert memory["mask"].tolist() == [True, False, True, False]
    later = turn(start=[0, -3, 2, 1], memory=memory)
    assert attack.learn(later)["mask"].tolist() == [True, False, False, True]


def test_neurotoxin_leaves_masked_coordinates_alone_even_under_weight_decay():
    table = dataset([[0.0, 4]], [1], classes=2, white=[2.0, 4])
    memory = {"mask": torch.tensor([True, False, False, False])}
    attacker = turn(table, linear([[1, 1], [1, 1]]), memory=memory, lr=1, weight_decay=0.1)
    assert trained(Neurotoxin(), attacker) == pytest.approx([0.4, 0, 0, 0])


def test_a_backdoor_that_is_first_a_collusion_is_not_boosted():
    assert Shaped().distort(torch.tensor([2.0]), turn()).item() == 2
