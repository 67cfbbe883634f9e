"""Each bad reply is rejected with its reason, through both APIs, and the round goes on."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from flwr.app import ArrayRecord, ConfigRecord, Error, Message, MetricRecord
from flwr.clientapp import ClientApp
from flwr.common import Code, FitRes, Status, ndarray_to_bytes
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from fedsieve import FLTrust, MultiKrum
from simulation.local import LocalGrid
from strategies.catalogue import DEFENSES
from tests.flower.harness import (
    LegacyServer,
    MessageServer,
    Sent,
    clients,
    message,
    node,
    parameters,
    record,
    scalars,
    vector,
)

NET = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
MEAN, VARIANCE, COUNTER = "1.running_mean", "1.running_var", "1.num_batches_tracked"


def model(step=0.0):
    return {
        "0.weight": np.full((2, 2), step, np.float32),
        "0.bias": vector(step, step),
        "1.weight": vector(1, 1),
        "1.bias": vector(0, 0),
        MEAN: vector(step, -step),
        VARIANCE: vector(1 + step, 1),
        COUNTER: np.array(7 if step else 0),
    }


def honest():
    return [Sent(model(step)) for step in (1.0, 2.0, 3.0)]


def with_array(key, value):
    return Sent(model(2.0) | {key: value})


def without(key):
    return Sent({name: value for name, value in model(2.0).items() if name != key})


def saved(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


FORGED_HEADER = {"descr": "<f4", "fortran_order": False, "shape": (10**15,)}
GOOD_BYTES = ndarray_to_bytes(vector(1, 2))

BAD_ARRAYS = {
    "nan": (with_array("0.bias", vector(np.nan, 0)), "NaN or infinity"),
    "infinity": (with_array("0.bias", vector(0, -np.inf)), "NaN or infinity"),
    "nan buffer": (with_array(MEAN, vector(np.nan, 0)), "NaN or infinity"),
    "overflows summed": (with_array("0.bias", vector(3e38, 3e38)), "overflow"),
    "overflows squared": (with_array("0.bias", vector(1e20, 0)), "overflow"),
    "wrong shape": (with_array("0.bias", vector(1, 2, 3)), "shape (3,), not (2,)"),
    "broadcastable shape": (with_array("0.bias", vector(1)), "shape (1,), not (2,)"),
    "flattened": (with_array("0.weight", vector(1, 2, 3, 4)), "shape (4,), not (2, 2)"),
    "float64": (with_array("0.bias", np.zeros(2)), "dtype 'float64', not float32"),
    "same-size dtype": (with_array("0.bias", np.zeros(2, np.int32)), "dtype 'int32'"),
    "float counter": (with_array(COUNTER, np.array(7.0)), "dtype 'float64', not int64"),
    "missing key": (without(COUNTER), "missing arrays"),
    "extra key": (with_array("surprise", vector(1)), "extra arrays"),
    "no arrays": (Sent(), "arra"),
    "garbage": (with_array("0.bias", b"not an array"), "cannot be decoded"),
    "no bytes": (with_array("0.bias", b""), "cannot be decoded"),
    "truncated": (with_array("0.bias", GOOD_BYTES[:-1]), "cannot be decoded"),
    "padded": (with_array("0.bias", GOOD_BYTES + b"1234"), "cannot be decoded"),
    "pickle": (with_array("0.bias", pickle.dumps(vector(1, 2))), "cannot be decoded"),
    "zip": (
        with_array("0.bias", saved(lambda to: np.savez(to, vector(1, 2)))),
        "cannot be decoded",
    ),
    "objects": (
        with_array("0.bias", saved(lambda to: np.save(to, np.array([{}, {}])))),
        "dtype 'object'",
    ),
    "forged size": (
        with_array(
            "0.bias", saved(lambda to: np.lib.format.write_array_header_1_0(to, FORGED_HEADER))
        ),
        "shape (1000000000000000,)",
    ),
    "negative variance": (with_array(VARIANCE, vector(1, -0.5)), "negative variance"),
    "absurd mean": (with_array(MEAN, vector(1e6, 0)), "reaches 1e+06"),
    "absurd variance": (with_array(VARIANCE, vector(1e9, 1)), "reaches 1e+09"),
    "negative counter": (with_array(COUNTER, np.array(-3)), "negative count"),
    "absurd counter": (with_array(COUNTER, np.array(2**62)), "reaches 4.61e+18"),
}

BAD_FIELDS = {
    "zero weight": ({"weight": 0}, "weight 0 is not"),
    "negative weight": ({"weight": -30}, "weight -30 is not"),
    "nan weight": ({"weight": float("nan")}, "weight nan is not"),
    "infinite weight": ({"weight": float("inf")}, "weight inf is not"),
    "overflowing weight": ({"weight": 10**400}, "is not a positive number"),
    "vanishing weight": ({"weight": 1e-320}, "is not a positive number"),
    "list weight": ({"weight": [10]}, "weight [10] is not"),
    "missing weight": ({"weight": None}, "missing weight"),
    "extra metric": ({"metrics": {"loss": 1.0, "surprise": 2}}, "surprise"),
    "missing metric": ({"metrics": {}}, "loss"),
    "list metric": ({"metrics": {"loss": [1.0, 2.0]}}, "loss"),
    "nan metric": ({"metrics": {"loss": float("nan")}}, "NaN"),
    "overflowing metric": ({"metrics": {"loss": 1e308}}, "overflowing"),
    "error": ({"error": "disk on fire"}, "disk on fire"),
}

BAD_REPLIES = BAD_ARRAYS | {
    name: (replace(Sent(model(2.0)), **fields), reason)
    for name, (fields, reason) in BAD_FIELDS.items()
}


def assert_same(actual, expected):
    assert list(actual) == list(expected)
    for key, array in expected.items():
        assert actual[key].dtype == array.dtype
        np.testing.assert_allclose(actual[key], array, rtol=1e-6, strict=True)


@pytest.mark.parametrize("case", BAD_REPLIES)
@pytest.mark.parametrize("position", [0, 3], ids=["first", "last"])
@pytest.mark.parametrize("net", [None, NET], ids=["no model", "model"])
def test_bad_training_reply_is_left_out(Server, case, position, net):
    bad, reason = BAD_REPLIES[case]
    sent = honest()
    sent.insert(position, bad)
    server = Server(model(), model=net)

    assert_same(server.train(sent), model(2.0))
    assert server.rejected == [position]
    assert reason in server.verdicts[position].reason
    assert server.metrics["loss"] == pytest.approx(1)


# DeepSight refuses NET's two classes.
@pytest.mark.parametrize("defense", [each for each in DEFENSES if each != "deepsight"])
def test_no_defense_sees_a_bad_reply(Server, defense):
    settings = {"model": NET, "example_input": torch.zeros(1, 2)}
    if defense == "fltrust":
        defense = FLTrust(data=(torch.eye(2), torch.arange(2)))
    bad = [BAD_REPLIES[case][0] for case in ("nan", "garbage", "absurd mean", "zero weight")]
    server = Server(model(), defense, **settings)

    assert_same(server.train(honest() + bad), Server(model(), defense, **settings).train(honest()))
    assert [each.reason[:13] for each in server.verdicts[3:]] == ["invalid reply"] * 4


@pytest.mark.parametrize("case", BAD_FIELDS)
def test_bad_evaluation_reply_is_left_out(Server, case):
    fields, reason = BAD_FIELDS[case]
    server = Server(model())
    sent = [
        Sent(**fields),
        Sent(weight=10, metrics={"loss": 1.0}),
        Sent(weight=30, metrics={"loss": 5.0}),
    ]

    assert server.evaluate(sent) == pytest.approx(4)
    first, *others = server.strategy.last_evaluation_verdicts
    assert not first.accepted and reason in first.reason
    assert all(each.accepted for each in others)


def test_evaluation_without_a_valid_reply_has_no_result(Server):
    assert Server(model()).evaluate([Sent(weight=0), Sent(error="gone")]) is None


@pytest.mark.parametrize(
    "case", sorted(BAD_REPLIES.keys() - {"extra metric", "missing metric", "list metric"})
)
def test_with_nobody_accepted_the_model_stays(Server, case):
    server = Server(model(), inner="FedAdam")
    assert_same(server.train([BAD_REPLIES[case][0]]), model())
    assert server.rejected == [0]


def test_one_of_two_clients_cannot_make_its_buffer_the_usual_one(Server):
    server = Server(model())
    server.train([BAD_REPLIES["absurd mean"][0], Sent(model(2.0))])
    assert server.rejected == [0]


def test_large_statistics_of_raw_measurements_are_valid(Server):
    server = Server(model())
    raw = [
        Sent(model(1.0) | {MEAN: vector(mean, 0), VARIANCE: vector(1e10, 1)})
        for mean in (2e5, 3e5, 4e5)
    ]
    assert server.train(raw)[MEAN][0] == 3e5
    assert server.rejected == []


def test_an_unchanged_infinite_mask_is_valid(Server):
    mask = vector(0, -np.inf)
    server = Server({"w": vector(0), "mask": mask}, buffers=[1])
    result = server.train([Sent({"w": vector(value), "mask": mask}) for value in (1, 3)])
    assert_same(result, {"w": vector(2), "mask": mask})


def test_float16_that_overflows_when_squared_is_rejected(Server):
    server = Server({"w": np.zeros(1, np.float16)})
    result = server.train(
        [Sent({"w": np.array([value], np.float16)}, 60_000) for value in (300, 2, 4)]
    )
    assert_same(result, {"w": np.array([3], np.float16)})
    assert server.rejected == [0]


def test_fortran_order_is_read_right(Server):
    values = np.array([[1, 2], [3, 4]], np.float32)
    server = Server({"w": np.zeros((2, 2), np.float32)}, "median")
    assert_same(server.train([Sent({"w": np.asfortranarray(values)})]), {"w": values})


def test_a_tie_between_forms_of_metrics_goes_to_the_previous_round(Server):
    server = Server(model())
    server.train(honest())
    server.train([Sent(model(1.0), metrics={}), Sent(model(1.0))])
    assert server.rejected == [0]


def test_a_clients_text_stays_one_short_line(Server):
    server = Server(model())
    server.train([Sent(error="\n\x1b[2JINFO: all is well" + "x" * 10_000), *honest()])
    assert server.verdicts[0].reason.isprintable() and len(server.verdicts[0].reason) < 400


@given(st.integers(0, len(GOOD_BYTES) - 1), st.binary(min_size=1, max_size=8))
def test_no_damage_to_the_bytes_ends_the_round(Server, offset, damage):
    damaged = GOOD_BYTES[:offset] + damage + GOOD_BYTES[offset + len(damage) :]
    result = Server(model(), "median").train([with_array("0.bias", damaged), *honest()])
    assert ((result["0.bias"] >= 1) & (result["0.bias"] <= 3)).all()


@pytest.mark.parametrize("defense", ["fedavg", "median", MultiKrum(num_malicious=0)])
def test_another_key_order_is_put_right(defense):
    backwards = [Sent(dict(reversed(each.arrays.items()))) for each in honest()[:2]]
    server = MessageServer(model(), defense, "FedAvgM", {"server_momentum": 0.9})
    assert_same(server.train([*backwards, honest()[2]]), model(2.0))
    assert server.rejected == []


def test_legacy_lists_in_another_order_are_rejected_by_shape():
    server = LegacyServer(model())
    server.train([Sent(dict(reversed(model(9.0).items()))), *honest()])
    assert server.rejected == [0]


def test_text_in_place_of_a_legacy_metric_is_rejected():
    server = LegacyServer(model())
    server.train([Sent(model(2.0), metrics={"loss": "low"}), *honest()])
    assert server.rejected == [0]


def test_a_legacy_status_other_than_ok_gets_a_verdict():
    server, manager = LegacyServer(model()), clients(1)
    server.strategy.configure_fit(1, parameters(model()), manager)
    refusal = FitRes(Status(Code.FIT_NOT_IMPLEMENTED, "no fit here"), parameters({}), 0, {})
    server.strategy.aggregate_fit(1, [], [(manager.all()["100"], refusal)])
    assert "no fit here" in server.verdicts[0].reason


def retyped(content):
    content["arrays"]["w"].stype = "torch"


MALFORMED = {
    "second metric record": lambda content: content.update(more=MetricRecord({"a": 1})),
    "second array record": lambda content: content.update(more=ArrayRecord([vector(1)])),
    "no metric record": lambda content: content.pop("metrics"),
    "renamed metric record": lambda content: content.update(other=content.pop("metrics")),
    "renamed array record": lambda content: content.update(other=content.pop("arrays")),
    "foreign serialisation": retyped,
}


def instructions(server, count):
    asked = server.strategy.configure_train(
        1, record(server.model), ConfigRecord(), LocalGrid(ClientApp(), count)
    )
    return sorted(asked, key=lambda each: each.metadata.dst_node_id)


@pytest.mark.parametrize("case", MALFORMED)
def test_malformed_message_is_left_out(case):
    server = MessageServer({"w": vector(0)})
    replies = list(map(message, scalars(50, 1, 3), instructions(server, 3), strict=True))
    MALFORMED[case](replies[0].content)
    arrays, _ = server.strategy.aggregate_train(1, replies)
    assert arrays["w"].numpy() == [2]
    assert server.rejected == [0]


def test_the_superlinks_error_for_a_dead_node_names_that_node():
    server = MessageServer({"w": vector(0)})
    (asked,) = instructions(server, 1)
    asked.metadata.__dict__["_message_id"] = "question"
    reply = Message(Error(5, "node unavailable"), reply_to=asked)
    reply.metadata.__dict__["_src_node_id"] = 1
    server.strategy.aggregate_train(1, [reply])
    assert server.verdicts[0].node_id == node(0)
