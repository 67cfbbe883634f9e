"""What a sample count is worth."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedsieve import MultiKrum, NormClip, defend
from tests.flower.harness import MessageServer, Sent, node, scalars, vector

LENIENT = NormClip(bound=1000)
START = {"w": vector(0)}


def test_a_huge_claim_gets_half_of_the_round(Server):
    result = Server(START, LENIENT).train(scalars(8, 0, 0, weights=[10**12, 10, 30]))
    assert result["w"] == pytest.approx(4)


def test_honest_sizes_keep_their_weight(Server):
    result = Server(START, LENIENT).train(scalars(8, 4, 0, weights=[50, 25, 25]))
    assert result["w"] == pytest.approx(5)


def test_the_cap_counts_only_accepted_clients(Server):
    sent = scalars(2, 0, 0, 0, 500, weights=[10**9, 10, 10, 10, 10**9])
    assert Server(START, MultiKrum(num_malicious=1)).train(sent)["w"] == pytest.approx(1)


def test_fedavg_stays_uncapped(Server):
    assert Server(START).train(scalars(10, 0, weights=[90, 10]))["w"] == pytest.approx(9)


@pytest.mark.parametrize("defense", ["fedavg", LENIENT])
def test_declared_sizes_override_claims_and_are_not_capped(Server, defense):
    server = Server(START, defense, sizes={node(0): 10, str(node(1)): 90})
    assert server.train(scalars(10, 0, weights=[10**9, 1]))["w"] == pytest.approx(1)


def test_an_undeclared_node_is_capped_beside_declared_ones(Server):
    server = Server(START, LENIENT, sizes={node(1): 90})
    assert server.train(scalars(10, 0, weights=[10**9, 1]))["w"] == pytest.approx(5)


def test_evaluation_claims_are_capped_too(Server):
    sent = [Sent(weight=10**9, metrics={"loss": 0.0}), Sent(weight=10, metrics={"loss": 2.0})]
    assert Server(START, "median").evaluate(sent) == pytest.approx(1)


def test_the_strategys_own_weight_key_is_used():
    server = MessageServer(START, LENIENT, options={"weighted_by_key": "rows"})
    sent = [Sent({"w": vector(w)}, None, {"rows": rows}) for w, rows in ((8, 10**6), (0, 5))]
    assert server.train(sent)["w"] == pytest.approx(4)


@given(st.lists(st.integers(1, 10**14), min_size=2, max_size=8))
def test_no_claim_gets_more_than_half(Server, weights):
    sent = scalars(1, *[0] * (len(weights) - 1), weights=weights)
    assert Server(START, LENIENT).train(sent)["w"] <= 0.5 + 1e-6


@pytest.mark.parametrize("sizes", [{1: 0}, {1: float("nan")}, {"Oslo": 5}, [5, 6]])
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(ValueError, match="sizes="):
        defend(MessageServer.strategies.FedAvg(), "median", sizes=sizes)
