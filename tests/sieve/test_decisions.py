"""What Sieve promises, on made-up federations and in whole runs."""

import logging

import pytest
import torch
from sklearn.datasets import load_breast_cancer, load_digits
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector

from fedsieve import Sieve
from strategies.operations.evidence import findings_on
from strategies.sieve import evidence
from strategies.sieve.champions import Champions
from tests.defenses.rounds import accepted, round_of
from tests.runs.helpers import simulate

SHAPES = {"hidden": (20, 50), "head": (10, 20)}


class Cohort:
    """Updates with a common part and a part of their own, like those of honest training."""

    def __init__(self, agreement=0.5):
        self.random, self.agreement, self.number = torch.Generator().manual_seed(0), agreement, 0
        self.model = self.draw(1)[0]

    def draw(self, count):
        return torch.randn(count, 1200, generator=self.random)

    def round(self, nodes=range(10), attack=None, attackers=(0, 1, 2), **fields):
        self.number += 1
        updates = 0.01 * (
            self.agreement * self.draw(1) + (1 - self.agreement) * self.draw(len(nodes))
        )
        rows = [row for row, node in enumerate(nodes) if node in attackers]
        if attack:
            updates[rows] = attack(updates[rows], self)
        settings = {"node_ids": tuple(nodes), "model": self.model, "number": self.number}
        return round_of(updates, shapes=SHAPES, **settings | fields)


ATTACKS = {
    "boost": lambda own, cohort: 20 * own,
    "flip": lambda own, cohort: -4 * own,
    "noise": lambda own, cohort: 0.1 * cohort.draw(len(own)),
    "copies": lambda own, cohort: 0.007 * cohort.draw(1).expand_as(own),
    "nothing": lambda own, cohort: 0 * own,
    "unlearning": lambda own, cohort: own - 0.02 * cohort.model,
}


@pytest.mark.parametrize("agreement", [0, 0.5, 0.99])
@pytest.mark.parametrize("clients", [3, 10, 60])
def test_it_can_answer_nobody(agreement, clients):
    cohort, sieve = Cohort(agreement), Sieve()
    for number in range(10):
        decision = sieve.decide(cohort.round(range(clients)))
        assert len(accepted(decision)) == clients
        assert decision.scales.quantile(0.5 if number < 8 else 0) == 1


@pytest.mark.parametrize("attackers", [range(2), range(9)], ids=["10%", "45%"])
@pytest.mark.parametrize("attack", ATTACKS)
def test_it_protects_from_the_first_round(attack, attackers):
    cohort, sieve = Cohort(), Sieve()
    for _ in range(4):
        decision = sieve.decide(cohort.round(range(20), ATTACKS[attack], attackers))
        assert accepted(decision) == list(range(len(attackers), 20))


@pytest.mark.parametrize(("shared", "kept"), [(0.6, 10), (3, 8)], ids=["a class", "far more"])
def test_a_pair_is_excused_only_what_a_shared_class_explains(monkeypatch, shared, kept):
    nobody, pair = torch.zeros(10, dtype=torch.bool), torch.arange(10) < 2
    monkeypatch.setattr(evidence, "champions", lambda *_: Champions(nobody, nobody, pair))
    cohort, sieve = Cohort(0), Sieve(without="copying")

    def alike(own, cohort):
        return (own + 0.01 * shared * cohort.draw(1)) / (1 + shared**2) ** 0.5

    for _ in range(3):
        decision = sieve.decide(cohort.round(attack=alike, attackers=(0, 1)))
    assert len(accepted(decision)) == kept
    told = ["as it may hold a rare class" in each.reason for each in decision.verdicts]
    assert told == (pair & (kept == 10)).tolist()  # an excuse would only blur a rejection


def test_a_reformed_client_gets_back_in_and_trust_buys_no_blow():
    cohort, sieve = Cohort(), Sieve()
    plan = [None] * 30 + [ATTACKS["boost"]] * 10 + [None] * 4
    admitted = [0 in accepted(sieve.decide(cohort.round(attack=attack))) for attack in plan]
    assert admitted[:41] == [True] * 30 + [False] * 11 and admitted[-1]


@pytest.mark.parametrize("attack", ["boost", "copies", "flip"])
def test_it_holds_when_attackers_are_most_of_a_sample(attack):
    cohort, sieve, attackers = Cohort(), Sieve(), range(12)
    for _ in range(12):
        sample = torch.randperm(28, generator=cohort.random)[:7] + 12
        guilty = torch.randperm(12, generator=cohort.random)[:3]
        sieve.decide(
            cohort.round(sorted([*guilty.tolist(), *sample.tolist()]), ATTACKS[attack], attackers)
        )
    decision = sieve.decide(cohort.round(range(5, 15), ATTACKS[attack], attackers))
    assert accepted(decision) == [12, 13, 14]


def test_a_first_round_of_mostly_attackers_is_clipped_to_half_of_the_models_length():
    cohort = Cohort()
    round = cohort.round(attack=lambda own, cohort: 1e9 * own, attackers=range(7))
    assert Sieve().decide(round).combined(round).norm() < cohort.model.norm() / 2


def test_what_is_missed_is_clipped():
    round = Cohort().round(attack=lambda own, cohort: 3 * own, attackers=[0])
    decision = Sieve(without="probation").decide(round)
    lengths = round.updates.norm(dim=1)
    assert len(accepted(decision)) == 10
    assert lengths.median() < decision.scales[0] * lengths[0] < 2 * lengths.median()


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([900] + [100] * 9, [900, 100]), ([1e9, 1e8] + [100] * 8, [1200, 400])],
    ids=["one site with half", "two inflated claims"],
)
def test_sizes_count_within_a_cap(sizes, expected):
    round = Cohort().round(sizes=sizes, claimed=torch.ones(10, dtype=torch.bool))
    assert Sieve().decide(round).weights[:2].tolist() == expected


def test_a_suspect_newcomer_is_cut_short_and_keeps_its_weight():
    cohort, sieve, kept = Cohort(), Sieve(without="taper"), []
    for number in range(9):
        odd = (lambda own, cohort: 5 * own) if number in (0, 8) else None
        round = cohort.round(attack=odd, attackers=[0])
        decision = sieve.decide(round)
        assert decision.weights.tolist() == round.sizes.tolist()
        assert ("on probation" in decision.verdicts[0].reason) == (number == 0)
        lengths = round.updates.norm(dim=1)
        kept.append(float(decision.scales[0] * lengths[0] / lengths.median()))
    assert kept[0] < 0.9 and kept[8] > 1


def test_a_veteran_gains_nothing_from_staying_just_within_the_limit():
    kept = []
    for sieve in (Sieve(without="taper"), Sieve()):
        cohort = Cohort()
        for _ in range(10):
            sieve.decide(cohort.round())
        round = cohort.round(attack=lambda own, cohort: 6.5 * own, attackers=[0])
        decision, lengths = sieve.decide(round), round.updates.norm(dim=1)
        assert len(accepted(decision)) == 10 and decision.verdicts[0].score > 0.9
        kept.append(float(decision.scales[0] * lengths[0] / lengths.median()))
    assert kept[0] > 1 and kept[1] < 0.2
    assert "it is tapered: its update is longer than the others" in decision.verdicts[0].reason


def test_an_admitted_client_gets_the_full_bound_and_its_reason_names_the_clipping():
    round = Cohort().round(attack=ATTACKS["boost"], admitted=frozenset([0]))
    decision, lengths = Sieve().decide(round), round.updates.norm(dim=1)
    assert 1.9 < decision.scales[0] * lengths[0] / lengths[3:].median() < 2.1
    first, *_, last = findings_on(round, decision)
    assert "admitted" in first.reason and "clipped" in first.reason and "clipped" not in last.reason


def test_ever_new_ids_do_not_fill_the_memory_and_a_regular_is_remembered():
    cohort, sieve = Cohort(), Sieve()
    for first in range(1, 1200, 9):
        sieve.decide(cohort.round([0, *range(first, first + 9)]))
    state = sieve.state_dict()
    assert 900 <= sum(key.startswith("record.") for key in state) <= 1000
    assert "record.1" not in state and state["rounds.0"][0] == cohort.number


def test_two_clients_are_only_clipped():
    round = round_of([1, 1000])
    assert Sieve().decide(round).combined(round).tolist() == pytest.approx([1.5])


def test_an_idle_site_does_not_stop_the_only_other():
    round = round_of([0, 4])
    assert Sieve().decide(round).combined(round).tolist() == pytest.approx([2])


def test_five_skewed_sites_are_not_locked_out(tmp_path):
    settings = {"clients": 5, "partition": "dirichlet", "alpha": 0.3, "local_steps": 5}
    summary = simulate(tmp_path, defense="sieve", rounds=25, seed=141, **settings)
    assert summary["false_positive_rate"] == 0


def test_it_names_its_evidence_and_its_reasons(caplog):
    caplog.set_level(logging.INFO, "flwr.fedsieve")
    decision = Sieve(without="echo, history probation taper pace").decide(
        Cohort().round(attack=ATTACKS["boost"])
    )
    assert "concentration, copying, likeness\n" in caplog.text
    assert "its update is longer than the others (" in decision.verdicts[0].reason


@pytest.mark.parametrize(
    "attack", ["none", "trim", "lie", "min-max", "label-flip", "scaling", "backdoor", "hidden-push"]
)
def test_a_run_ends_as_if_the_attackers_were_known(tmp_path, attack):
    settings = {"attack": attack, "rounds": 15, "partition": "dirichlet", "alpha": 2}
    sieve, oracle = (
        simulate(tmp_path / name, defense=name, **settings) for name in ("sieve", "oracle")
    )
    assert sieve["accuracy"] > oracle["accuracy"] - 0.02
    assert (sieve["attack_success_rate"] or 0) < (oracle["attack_success_rate"] or 0) + 0.05
    assert sieve["false_positive_rate"] <= 0.02


@pytest.mark.parametrize("partition", ["dirichlet", "three-classes"])
def test_a_sign_flip_without_a_boost_is_caught_among_skewed_sites(tmp_path, partition):
    settings = {"partition": partition, "clients": 10, "local_steps": 4, "rounds": 25, "seed": 100}
    summary = simulate(tmp_path, defense="sieve", attack="sign-flip", attack_strength=1, **settings)
    assert summary["false_negative_rate"] < 0.1 and summary["false_positive_rate"] <= 0.02


def test_the_holders_of_a_hard_class_keep_their_say_once_the_model_has_converged(tmp_path):
    settings = {"partition": "three-classes", "clients": 12, "local_steps": 4, "weight_decay": 0.01}
    summary = simulate(tmp_path, defense="sieve", rounds=150, seed=100, **settings)
    assert summary["false_positive_rate"] <= 0.01 and summary["accuracy"] > 0.94


@pytest.mark.parametrize(("clients", "alpha", "seed"), [(10, 0.1, 110), (5, 0.3, 113)])
def test_two_sites_that_share_a_class_are_not_locked_out(tmp_path, clients, alpha, seed):
    settings = {"partition": "dirichlet", "clients": clients, "alpha": alpha, "local_steps": 4}
    summary = simulate(tmp_path, defense="sieve", rounds=25, seed=seed, **settings)
    assert summary["false_positive_rate"] <= 0.03


def test_a_site_with_one_scarce_class_and_nothing_else_keeps_its_say():
    inputs, labels = (torch.tensor(each) for each in load_digits(return_X_y=True))
    inputs, sevens = inputs.float() / 16, labels == 7
    sites = [*(~sevens).nonzero().flatten().chunk(9), sevens.nonzero().flatten()]
    model, sieve = torch.zeros(650), Sieve()

    def logits(vector, rows):
        return inputs[rows] @ vector[:640].view(10, 64).T + vector[640:]

    for number in range(1, 31):
        step = torch.func.grad(lambda at, rows: -cross_entropy(logits(at, rows), labels[rows]))
        updates = torch.stack([step(model, rows) for rows in sites])
        shapes = {"weight": (10, 64), "bias": (10,)}
        round = round_of(updates, shapes=shapes, model=model, number=number)
        decision = sieve.decide(round)
        assert 9 in accepted(decision)
        model = model + decision.combined(round)
    assert (logits(model, sites[9]).argmax(dim=1) == 7).float().mean() > 0.9


@pytest.mark.parametrize("seed", [10, 19, 24, 40])  # at which it looks like a scarce class's holder
def test_a_site_that_trains_the_wrong_way_is_not_excused_for_the_class_that_it_raises(seed):
    inputs, labels = (torch.tensor(each) for each in load_digits(return_X_y=True))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = parameters_to_vector(torch.nn.Linear(64, 10).parameters()).detach()

    def update(site):
        vector, rate = model.clone().requires_grad_(), 0.5 if site == 0 else -0.5
        for _ in range(20):
            logits = inputs[site::7].float() / 16 @ vector[:640].view(10, 64).T + vector[640:]
            (gradient,) = torch.autograd.grad(cross_entropy(logits, labels[site::7]), vector)
            vector = vector + rate * gradient
        return vector.detach() - model

    sieve, shapes = Sieve(), {"weight": (10, 64), "bias": (10,)}
    for number in range(1, 6):
        updates = torch.stack([update(site) for site in range(7)])
        round = round_of(updates, shapes=shapes, model=model, number=number)
        decision = sieve.decide(round)
        assert accepted(decision) == [1, 2, 3, 4, 5, 6]
        model = model + decision.combined(round)


def test_a_crowd_that_holds_a_class_is_not_locked_out(tmp_path):
    settings = {"partition": "three-classes", "clients": 15, "local_steps": 4, "seed": 102}
    assert simulate(tmp_path, defense="sieve", rounds=25, **settings)["false_positive_rate"] <= 0.01


def test_pairs_of_sites_with_like_data_are_not_locked_out(tmp_path):
    settings = {"partition": "label-groups", "clients": 20, "local_steps": 1, "rounds": 25}
    assert simulate(tmp_path, defense="sieve", **settings)["false_positive_rate"] <= 0.01


@pytest.mark.parametrize("classes", [10, 2])
def test_a_class_that_one_site_holds_is_learned(tmp_path, classes):
    settings = {"specialist_class": 0, "rounds": 30}
    if classes == 2:
        load_breast_cancer(as_frame=True).frame.to_csv(tmp_path / "table.csv", index=False)
        settings |= {"dataset": str(tmp_path / "table.csv"), "label_column": "target"}
    sieve, plain = (
        simulate(tmp_path / name, defense=name, **settings) for name in ("sieve", "fedavg")
    )
    assert sieve["class_accuracy"][0] > plain["class_accuracy"][0] - 0.1


def test_short_updates_in_some_samples_do_not_drag_the_standard_down():
    cohort, sieve, rejected = Cohort(), Sieve(), 0
    for number in range(20):
        guilty = 6 if number in (4, 5) else 3
        nodes = [*range(guilty), *(10 + (7 * number + each) % 40 for each in range(10 - guilty))]
        round = cohort.round(sorted(nodes), lambda own, cohort: own / 30, range(10))
        rejected += sum(
            each.node_id >= 10 and not each.accepted for each in sieve.decide(round).verdicts
        )
    assert rejected == 0


def test_the_bound_grows_slowly_when_every_update_explodes():
    cohort, sieve = Cohort(), Sieve()
    usual = cohort.round()
    sieve.decide(usual)
    exploded = cohort.round(attack=lambda own, cohort: 100 * own, attackers=range(10))
    decision = sieve.decide(exploded)
    assert len(accepted(decision)) == 10
    assert (decision.scales * exploded.updates.norm(dim=1)).max() < 3.1 * usual.updates[0].norm()


@pytest.mark.parametrize("idle", [1e-15, 1e-6, 1e-3])
def test_an_idle_majority_in_the_first_sample_does_not_stall_the_rest(idle):
    cohort, sieve = Cohort(), Sieve()
    sieve.decide(cohort.round(attack=lambda own, cohort: idle * own, attackers=range(6)))
    for first in range(10, 60, 10):
        decision = sieve.decide(cohort.round(range(first, first + 10)))
    assert len(accepted(decision)) == 10 and decision.scales.median() == 1
