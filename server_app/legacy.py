"""Drives a strategy of `flwr.server.strategy` from the Message API's loop.

Flower's own legacy server sends each client its message from a thread of its own, which leaves
the relay no moment at which a round's replies are all known.
"""

from collections.abc import Iterable
from typing import cast

from flwr.app import (
    Array,
    ArrayRecord,
    ConfigRecord,
    Message,
    MessageType,
    MetricRecord,
    RecordDict,
)
from flwr.common import Code, FitRes, Parameters, Scalar, Status, parameters_to_ndarrays
from flwr.server import SimpleClientManager
from flwr.server.client_proxy import ClientProxy
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.server.strategy import Strategy as LegacyStrategy
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy


class LegacyBridge(Strategy):
    def __init__(self, strategy: LegacyStrategy) -> None:
        self._strategy = strategy
        self._clients = SimpleClientManager()
        self._names: list[str] = []

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        self._names, self._clients = list(arrays), SimpleClientManager()
        for node_id in grid.get_node_ids():
            self._clients.register(GridClientProxy(node_id, grid, grid.run.run_id))
        chosen = self._strategy.configure_fit(server_round, _parameters(arrays), self._clients)
        return [
            Message(
                RecordDict(
                    {
                        "arrays": arrays,
                        "config": ConfigRecord({**fit.config, "server-round": server_round}),
                    }
                ),
                client.node_id,
                MessageType.TRAIN,
            )
            for client, fit in chosen
        ]

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, None]:
        results: list[tuple[ClientProxy, FitRes]] = []
        failures: list[tuple[ClientProxy, FitRes] | BaseException] = []
        for reply in replies:
            if reply.has_error():
                failures.append(RuntimeError(reply.error.reason))
            else:
                results.append(
                    (self._clients.all()[str(reply.metadata.src_node_id)], _result(reply.content))
                )
        parameters, _ = self._strategy.aggregate_fit(server_round, results, failures)
        if parameters is None:
            return None, None
        arrays = map(Array, parameters_to_ndarrays(parameters))
        return ArrayRecord(dict(zip(self._names, arrays, strict=True))), None

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        return []  # the server tests the model itself

    def aggregate_evaluate(
        self, server_round: int, replies: Iterable[Message]
    ) -> MetricRecord | None:
        return None

    def summary(self) -> None:
        """The run prints its own."""


def _parameters(arrays: ArrayRecord) -> Parameters:
    return Parameters([array.data for array in arrays.values()], "numpy.ndarray")


def _result(content: RecordDict) -> FitRes:
    metrics = cast(dict[str, Scalar], dict(content.metric_records["metrics"]))
    count = cast(int, metrics.pop("num-examples"))
    return FitRes(Status(Code.OK, ""), _parameters(content.array_records["arrays"]), count, metrics)
