"""Every defense through `defend`, on both APIs."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from flwr.serverapp.strategy import FedAvg

from fedsieve import FLAME, Filter, FLTrust, defend
from strategies.catalogue import DEFENSES, make_defense
from strategies.defenses.rules import RULES
from tests.defenses.rounds import Federation
from tests.defenses.test_conformance import QUICK
from tests.flower.harness import MessageServer, Sent, scalars, vector


def quick(name, **options):
    if name == "fltrust":
        return FLTrust(data=(torch.eye(6), torch.arange(6) % 3), **options)
    return make_defense(name, QUICK.get(name.partition("-")[0], {}) | options)


@pytest.mark.parametrize("name", DEFENSES)
def test_the_next_model_is_what_the_decision_says(name, Server):
    federation = Federation()
    net, round = federation.net, federation.next_round()

    def arrays(parameters):
        return {key: value.numpy() for key, value in round.layers(parameters).items()}

    server = Server(arrays(round.model), quick(name), model=net, example_input=torch.zeros(1, 6))
    after = server.train([Sent(arrays(round.model + update)) for update in round.updates])

    twin, guard = quick(name), server.strategy.guard
    twin.before_broadcast(round)
    start = guard.sent.parameters
    seen = replace(round, model=start, updates=round.model + round.updates - start)
    decision = twin.decide(seen)
    assert [each.accepted for each in server.verdicts] == [
        each.accepted for each in decision.verdicts
    ]
    expected = start + decision.combined(seen) if decision.accepted_rows else round.model
    expected = expected + (0 if decision.noise is None else decision.noise)
    reached = np.concatenate([each.ravel() for each in after.values()])
    np.testing.assert_allclose(reached, expected, atol=1e-5)


@pytest.mark.parametrize(
    "name", [name for name, (kind, _) in DEFENSES.items() if issubclass(kind, Filter)]
)
def test_any_filter_composes_with_any_rule(name):
    round = Federation().next_round()
    for rule in RULES:
        defense = quick(name, rule=rule)
        defense.before_broadcast(round)
        decision = defense.decide(round)
        assert len(decision.weights) == len(decision.accepted_rows)
        assert decision.combined(round).isfinite().all()


def test_flames_noise_comes_after_the_servers_own_step(Server):
    def moved(noise):
        options = {"server_learning_rate": 0.5, "server_momentum": 0.0}
        server = Server({"w": vector(1)}, FLAME(noise=noise), "FedAvgM", options)
        return server.train(scalars(3, 3, 3))["w"][0]

    round = Federation().next_round()
    draw = float(torch.zeros(1).normal_(generator=round.generator()))
    assert moved(0) == pytest.approx(2)
    assert moved(0.1) == pytest.approx(2 + 0.1 * 2 * draw)


def test_a_cohort_that_is_too_small_is_named_before_it_trains(Server, caplog):
    with pytest.raises(ValueError, match="krum with f=1 needs 5 clients a round, and has 3"):
        defend(FedAvg(), "krum", clients=3)
    Server({"w": vector(0)}, "multi-krum").train(scalars(1, 2, 3))
    assert "needs 5 clients a round, and has 3. Add clients" in caplog.text


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    "shapes", [[()], [(500,)], [(1, 7), (1,)], [(0, 3), (40, 200), (40,), ()]], ids=str
)
@pytest.mark.parametrize(
    "name", [name for name, (kind, _) in DEFENSES.items() if not kind.runs_model]
)
def test_any_arrays_will_do_without_a_model(name, shapes, dtype):
    random = np.random.default_rng(0)

    def near(arrays, step):
        return {
            key: (each + step * random.normal(size=each.shape)).astype(dtype)
            for key, each in arrays.items()
        }

    server = MessageServer(
        near({f"a{i}": np.zeros(each) for i, each in enumerate(shapes)}, 1), name
    )
    for _ in range(3):
        after = server.train([Sent(near(server.model, 0.05)) for _ in range(7)])
    assert all(each.dtype == dtype and np.isfinite(each).all() for each in after.values())
