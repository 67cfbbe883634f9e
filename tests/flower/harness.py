"""Plays rounds against real Flower strategies, in either API, from one description of replies."""

from dataclasses import dataclass, field

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Error, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.common import (
    Code,
    EvaluateRes,
    FitRes,
    Parameters,
    Status,
    ndarray_to_bytes,
    ndarrays_to_parameters,
    parameters_to_ndarrays,
)
from flwr.server import SimpleClientManager
from flwr.server import strategy as legacy_strategies
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.serverapp import strategy as message_strategies

from fedsieve import defend
from simulation.local import LocalGrid


@dataclass
class Sent:
    """One client's reply. Arrays may be raw bytes, and a weight of None is left out."""

    arrays: dict = field(default_factory=dict)
    weight: object = 10
    metrics: dict = field(default_factory=lambda: {"loss": 1.0})
    error: str | None = None


def node(position):
    return 100 + position


class MessageServer:
    strategies = message_strategies

    def __init__(self, start, defense="fedavg", inner="FedAvg", options=None, **settings):
        self.model = start
        self.inner = self.make(inner, options or {})
        self.strategy = defend(self.inner, defense, **{"seed": 0} | settings)
        self.round = 0

    @property
    def verdicts(self):
        return self.strategy.last_verdicts

    @property
    def rejected(self):
        return [each.node_id - 100 for each in self.verdicts if not each.accepted]

    def make(self, inner, options):
        return getattr(self.strategies, inner)(
            min_train_nodes=1, min_evaluate_nodes=1, min_available_nodes=1, **options
        )

    def train(self, sent, order=None):
        self.round += 1
        replies = self._replies(self.strategy.configure_train, sent, order)
        arrays, self.metrics = self.strategy.aggregate_train(self.round, replies)
        self.model = {key: array.numpy() for key, array in arrays.items()}
        return self.model

    def evaluate(self, sent):
        replies = self._replies(self.strategy.configure_evaluate, sent, None)
        metrics = self.strategy.aggregate_evaluate(self.round, replies)
        return None if metrics is None else metrics["loss"]

    def _replies(self, configure, sent, order):
        grid = LocalGrid(ClientApp(), len(sent))
        asked = configure(self.round, record(self.model), ConfigRecord(), grid)
        by_node = {each.metadata.dst_node_id: each for each in asked}
        return [message(sent[i], by_node[node(i)]) for i in order or range(len(sent))]


def record(arrays):
    def wrap(value):
        return (
            Array("float32", (2,), "numpy.ndarray", value)
            if isinstance(value, bytes)
            else Array(np.asarray(value))
        )

    return ArrayRecord({key: wrap(value) for key, value in arrays.items()})


def message(sent, instruction):
    if sent.error:
        return Message(Error(0, sent.error), reply_to=instruction)
    weight = {} if sent.weight is None else {"num-examples": sent.weight}
    content = RecordDict({"metrics": MetricRecord({**sent.metrics, **weight})})
    if sent.arrays:
        content["arrays"] = record(sent.arrays)
    return Message(content, reply_to=instruction)


def weighted_metrics(results):
    """As users write it, trusting every client to send the same keys."""
    total = sum(count for count, _ in results)
    return {key: sum(count * each[key] for count, each in results) / total for key in results[0][1]}


class LegacyServer(MessageServer):
    strategies = legacy_strategies

    def make(self, inner, options):
        return getattr(self.strategies, inner)(
            min_fit_clients=1,
            min_evaluate_clients=1,
            min_available_clients=1,
            initial_parameters=parameters(self.model),
            fit_metrics_aggregation_fn=weighted_metrics,
            evaluate_metrics_aggregation_fn=weighted_metrics,
            **options,
        )

    def train(self, sent, order=None):
        def result(each):
            return FitRes(Status(Code.OK, ""), parameters(each.arrays), each.weight, each.metrics)

        self.round += 1
        answers = self._answers(self.strategy.configure_fit, sent, order, result)
        aggregated, self.metrics = self.strategy.aggregate_fit(self.round, *answers)
        self.model = dict(zip(self.model, parameters_to_ndarrays(aggregated), strict=True))
        return self.model

    def evaluate(self, sent):
        def result(each):
            others = {key: value for key, value in each.metrics.items() if key != "loss"}
            return EvaluateRes(Status(Code.OK, ""), each.metrics.get("loss"), each.weight, others)

        answers = self._answers(self.strategy.configure_evaluate, sent, None, result)
        return self.strategy.aggregate_evaluate(self.round, *answers)[0]

    def _answers(self, configure, sent, order, result):
        manager = clients(len(sent))
        configure(self.round, parameters(self.model), manager)
        order = order or range(len(sent))
        results = [
            (manager.all()[str(node(i))], result(sent[i])) for i in order if not sent[i].error
        ]
        return results, [ValueError(each.error) for each in sent if each.error]


def clients(count):
    manager = SimpleClientManager()
    for position in range(count):
        manager.register(GridClientProxy(node(position), None, 1))
    return manager


def parameters(arrays):
    tensors = [
        each if isinstance(each, bytes) else ndarray_to_bytes(np.asarray(each))
        for each in arrays.values()
    ]
    return Parameters(tensors, ndarrays_to_parameters([]).tensor_type)


def vector(*values):
    return np.array(values, dtype=np.float32)


def scalars(*values, weights=None):
    """Replies whose model is the single number `w`."""
    weights = weights or [10] * len(values)
    return [
        Sent({"w": vector(value)}, weight) for value, weight in zip(values, weights, strict=True)
    ]
