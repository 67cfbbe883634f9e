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
        self._names, self._clients = list(arrays), _GridClients(grid)
        chosen = self._strategy.configure_fit(server_round, _parameters(arrays), self._clients)
        if not chosen:
            return []
        # All get the same, which after a resume is not the model that we were given.
        _, fit = chosen[0]
        settings = ConfigRecord({**fit.config, "server-round": server_round})
        content = RecordDict({"arrays": self._record(fit.parameters), "config": settings})
        return [Message(content, client.node_id, MessageType.TRAIN) for client, _ in chosen]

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
                    (self._clients.clients[str(reply.metadata.src_node_id)], _result(reply.content))
                )
        parameters, _ = self._strategy.aggregate_fit(server_round, results, failures)
        return (self._record(parameters) if parameters else None), None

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

    def _record(self, parameters: Parameters) -> ArrayRecord:
        arrays = map(Array, parameters_to_ndarrays(parameters))
        return ArrayRecord(dict(zip(self._names, arrays, strict=True)))


class _GridClients(SimpleClientManager):
    """Follows the grid's nodes whenever it is asked for them."""

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self._grid = grid

    def all(self) -> dict[str, ClientProxy]:
        self.clients = {
            str(node): GridClientProxy(node, self._grid, self._grid.run.run_id)
            for node in self._grid.get_node_ids()
        }
        return self.clients


def _parameters(arrays: ArrayRecord) -> Parameters:
    return Parameters([array.data for array in arrays.values()], "numpy.ndarray")


def _result(content: RecordDict) -> FitRes:
    """Whatever is missing stays missing, for the guard to report."""
    metrics = cast(dict[str, Scalar], dict(content.metric_records.get("metrics") or {}))
    count = cast(int, metrics.pop("num-examples", None))
    arrays = content.array_records.get("arrays") or ArrayRecord()
    return FitRes(Status(Code.OK, ""), _parameters(arrays), count, metrics)
