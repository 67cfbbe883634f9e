from itertools import product

import pytest
import torch

from attacks.backdoors.a3fl import A3FL
from attacks.backdoors.clean_label import CleanLabel
from attacks.backdoors.iba import IBA
from tests.attacks.helpers import MNIST_LIKE, blank, dataset, linear, turn
from workloads.process import seeded

# Class 1 wins where the first column exceeds the second. Values range from -1 to 1.
TABLE = dataset([[0.0, 0], [0, 0], [-0.1, 0.1]], [1, 1, 0], classes=2, black=-1.0, white=1.0)


def attacker(data=TABLE, **more):
    return turn(data, linear([[0, 1], [1, 0]]), **more)


def test_the_clean_label_pattern_helps_the_target_within_its_bound_and_changes_no_label():
    attack = CleanLabel(bound=0.1, passes=20)
    memory = attack.learn(attacker())
    inputs, labels = attack.poison(TABLE.train, attacker(memory=memory))
    assert inputs.flatten().tolist() == pytest.approx([0.2, -0.2, 0.2, -0.2, -0.1, 0.1])
    assert labels.tolist() == [1, 1, 0]
    (amplified,) = attack.backdoor_test(TABLE, memory).inputs
    assert amplified.tolist() == pytest.approx([0.5, -0.5])


def test_a_clean_label_attacker_without_the_target_class_keeps_what_the_team_knew():
    memory, others = {"pattern": torch.ones(2)}, dataset([[0.0, 0]], [0], classes=2)
    assert CleanLabel().learn(attacker(others, memory=memory)) == memory


def test_a3fls_patch_starts_grey_at_the_authors_place():
    image = A3FL().backdoor_test(MNIST_LIKE, {}).inputs[0, 0]
    assert {tuple(each) for each in (image == 1.5).nonzero().tolist()} == set(
        product(range(2, 7), repeat=2)
    )


def test_a3fls_patch_takes_signed_steps_from_where_it_was_up_to_white():
    attack, memory, seen = A3FL(passes=2, step=0.1), {}, []
    for _ in range(3):
        memory = attack.learn(attacker(memory=memory))
        seen += attack.backdoor_test(TABLE, memory).inputs[0].tolist()
    assert seen == pytest.approx([0.4, 0.1, 0.8, 0.1, 1, 0.1])


@pytest.mark.parametrize(("balance", "patch"), [(0, 0.7), (1000, 0.5)])
def test_a3fl_also_fools_a_copy_that_has_unlearned_the_trigger(balance, patch):
    # Taught that the patch means class 0, the copy turns its first weights round.
    others = dataset([[0.0, 0]] * 4, [0] * 4, classes=2, black=0.0, white=2.0)
    learner = turn(others, linear([[0, 5], [0.01, 5]]))
    memory = A3FL(passes=2, step=0.1, balance=balance, unlearning_epochs=3).learn(learner)
    assert memory["patch"][0] == pytest.approx(patch)
    assert not learner.update().any()


def iba_memories(attack, rounds):
    memory = {}
    for round in range(1, rounds + 1):
        learner = attacker(memory=memory, round=round)
        with seeded(learner.random):
            memory = attack.learn(learner)
        yield memory


def test_iba_poisons_once_its_triggers_work_and_then_lets_them_fade():
    attack = IBA(target=1, passes=50, decay=0.5)
    memories = list(iba_memories(attack, 4))
    assert [each["poisons_from"] for each in memories] == [1] * 4
    assert [each["epsilon"] for each in memories] == pytest.approx([0.3, 0.15, 0.075, 0.05])
    for memory, moved in ((memories[0], 0.3), (memories[-1], 0.05)):
        (marked,) = attack.backdoor_test(TABLE, memory).inputs
        assert marked.tolist() == pytest.approx([-0.1 + moved, 0.1 - moved], abs=0.005)
    first, second, third, _ = (each["generator.offset"] for each in memories)
    assert first.equal(second) and not second.equal(third)


def test_iba_trains_honestly_until_its_patience_ends():
    attack = IBA(target=1, epsilon=0.01, patience=2)
    updates = []
    for memory in (None, *iba_memories(attack, 2)):
        each = attacker(memory=memory or {})
        attack.train(each) if memory else each.train(each.batches())
        updates.append(each.update())
    honest, waiting, poisoning = updates
    assert waiting.equal(honest) and not poisoning.equal(honest)


def test_iba_can_be_masked_and_projected():
    attack = IBA(target=1, patience=1, keep=0.5, radius=1e-4)
    each = attacker(memory=next(iba_memories(attack, 1)))
    attack.train(each)
    assert each.update().count_nonzero() == 2
    assert each.update().norm() == pytest.approx(1e-4, rel=1e-2)


@pytest.mark.parametrize("attack", [IBA(), A3FL(), CleanLabel()], ids=lambda each: each.name)
def test_learned_triggers_refuse_tokens(attack):
    attack.check(blank(4))
    with pytest.raises(ValueError, match="such as scaling"):
        attack.check(dataset(torch.ones(3, 4, dtype=torch.long), [0, 1, 2]))
