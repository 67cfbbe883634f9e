"""All our defenses pass the public checks, and the checks catch what they are there for."""

import pytest
import torch

from fedsieve import Decision, Filter, FLTrust, check_defense
from strategies.catalogue import DEFENSES, make_defense

# Short warm-ups and searches, so that a few rounds reach every stage.
QUICK = {
    "safefl": {"trajectory_length": 3, "synthetic_size": 8, "syngen": {"iterations": 2}},
    "gan": {"warmup_rounds": 2, "generator": {"steps": 1, "batch_size": 4, "samples_per_class": 2}},
    "fldetector": {"window": 1},
    "deepsight": {"samples": 8, "seeds": 1},
    "backdoor": {"size": 16, "epochs": 2},
    "fedredefense": {"iterations": 2, "steps": 1, "threshold": 2},
}


@pytest.mark.parametrize("name", DEFENSES)
def test_our_defenses_conform(name):
    options = QUICK.get(name.partition("-")[0])
    defense = (
        (lambda data: FLTrust(data=data)) if name == "fltrust" else make_defense(name, options)
    )
    check_defense(defense, rounds=4)


class Accepting(Filter):
    def decide(self, round):
        return self.aggregate(round, round.verdicts(round.sizes > 0, self.scores(round), "fine"))

    def scores(self, round):
        return round.sizes


class Meddling(Accepting):
    def scores(self, round):
        return round.updates.mul_(0.5)[:, 0]


class Gambling(Accepting):
    def scores(self, round):
        return torch.rand(len(round))


class Forgetful(Accepting):
    _rounds: int = 0

    def scores(self, round):
        self._rounds += 1
        return round.sizes * self._rounds


class Positional(Accepting):
    def scores(self, round):
        self._state["sum"] = self._state.get("sum", torch.zeros(12)) + round.sizes
        return self._state["sum"]


class Dividing(Accepting):
    def scores(self, round):
        return 1 / round.updates.norm(dim=1)


class Noisy(Accepting):
    def decide(self, round):
        noise = torch.randn(len(round.model), generator=round.generator())
        return Decision(round.same_verdict(True, "fine"), round.sizes, noise=noise)


class Misaligned(Accepting):
    def decide(self, round):
        return Decision(round.verdicts(round.sizes > 20, None, "small"), round.sizes)


@pytest.mark.parametrize(
    ("defense", "complaint"),
    [
        (Meddling, "inputs_are_untouched: .* changed round.updates"),
        (Gambling, "(?s)same_on_a_rerun.* changed a global random generator"),
        (Forgetful, "state_survives_a_restart: .* round 2 differs"),
        (Positional, "clients_come_and_go"),
        (Dividing, "zero_updates: .* a score is not finite"),
        (Noisy, "(?s)a frozen layer has moved.*tied weights have come apart"),
        (Misaligned, "weights must be a tensor of 11 values, one for each accepted client"),
    ],
)
def test_a_faulty_defense_is_told_its_fault(defense, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_defense(defense(), rounds=2)
