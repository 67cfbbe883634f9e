"""The adapter for `flwr.server.strategy`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, cast

from flwr.common import Code, EvaluateIns, EvaluateRes, FitIns, FitRes, Parameters, Scalar
from flwr.server import ClientManager
from flwr.server.client_proxy import ClientProxy
from flwr.server.strategy import FedAvgM, Strategy

from strategies.flower.privacy import refuse_private_caller
from strategies.flower.wrapper import Wrapper, layers
from strategies.guard import Guard
from strategies.replies.reply import Reply, quote

Answer = tuple[ClientProxy, Any]


class DefendedLegacyStrategy(Wrapper[Strategy], Strategy):
    def __init__(self, strategy: Strategy, guard: Guard) -> None:
        super().__init__(strategy, guard)
        self._asked: set[int] = set()

    def initialize_parameters(self, client_manager: ClientManager) -> Parameters | None:
        return self.strategy.initialize_parameters(client_manager)

    def evaluate(
        self, server_round: int, parameters: Parameters
    ) -> tuple[float, dict[str, Scalar]] | None:
        return self.strategy.evaluate(server_round, parameters)

    def configure_fit(
        self, server_round: int, parameters: Parameters, client_manager: ClientManager
    ) -> list[tuple[ClientProxy, FitIns]]:
        refuse_private_caller()
        self._guard.broadcast(_encoded(parameters))
        instructions = self.strategy.configure_fit(server_round, parameters, client_manager)
        self._asked = {_node_id(client) for client, _ in instructions}
        return instructions

    def aggregate_fit(
        self,
        server_round: int,
        results: list[tuple[ClientProxy, FitRes]],
        failures: list[tuple[ClientProxy, FitRes] | BaseException],
    ) -> tuple[Parameters | None, dict[str, Scalar]]:
        answers = {_read(client, result): (client, result) for client, result in results}
        shares = self._guard.screen_training(
            server_round, [*answers, *self._failed(results, failures)]
        )
        rebuilt = []
        for share in shares:
            client, result = answers[share.reply]
            changed = replace(
                result, parameters=_parameters(share.arrays), num_examples=cast(int, share.weight)
            )
            rebuilt.append((client, changed))
        parameters: Parameters | None = None
        metrics: dict[str, Scalar] = {}
        if rebuilt:
            parameters, metrics = self.strategy.aggregate_fit(
                self._inner_round(server_round), rebuilt, failures
            )
        if parameters is None:
            return _parameters(self._guard.sent.encoded), metrics
        return _parameters(self._guard.restore(_encoded(parameters))), metrics

    def configure_evaluate(
        self, server_round: int, parameters: Parameters, client_manager: ClientManager
    ) -> list[tuple[ClientProxy, EvaluateIns]]:
        instructions = self.strategy.configure_evaluate(server_round, parameters, client_manager)
        self._asked = {_node_id(client) for client, _ in instructions}
        return instructions

    def aggregate_evaluate(
        self,
        server_round: int,
        results: list[tuple[ClientProxy, EvaluateRes]],
        failures: list[tuple[ClientProxy, EvaluateRes] | BaseException],
    ) -> tuple[float | None, dict[str, Scalar]]:
        answers = {_read(client, result): (client, result) for client, result in results}
        shares = self._guard.screen_evaluation(
            server_round, [*answers, *self._failed(results, failures)]
        )
        rebuilt = []
        for share in shares:
            client, result = answers[share.reply]
            rebuilt.append((client, replace(result, num_examples=cast(int, share.weight))))
        return self.strategy.aggregate_evaluate(server_round, rebuilt, failures)

    def _failed(
        self, results: Sequence[Answer], failures: Sequence[Answer | BaseException]
    ) -> list[Reply]:
        """A reply for each failure. Exceptions name no node: they are those that gave no answer."""
        refusals = [failure for failure in failures if isinstance(failure, tuple)]
        errors = sorted(
            {str(failure) for failure in failures if isinstance(failure, BaseException)}
        )
        silent = (
            self._asked - {_node_id(client) for client, _ in [*results, *refusals]}
            if errors
            else set()
        )
        fault = f"error: {quote(' or '.join(errors), 300)}"
        return [_refusal(*answer) for answer in refusals] + [
            Reply(node_id, fault=fault) for node_id in silent
        ]

    def _inner_round(self, server_round: int) -> int:
        """FedAvgM starts its momentum in round 1 only, and fails if that round was skipped."""
        unstarted = any(
            isinstance(layer, FedAvgM)
            and layer.server_momentum > 0
            and layer.momentum_vector is None
            for layer in layers(self.strategy)
        )
        return 1 if unstarted else server_round


def _node_id(client: ClientProxy) -> int:
    return client.node_id if hasattr(client, "node_id") else int(client.cid)


def _refusal(client: ClientProxy, result: FitRes | EvaluateRes) -> Reply:
    return Reply(
        _node_id(client),
        fault=f"error {result.status.code.name}: {quote(result.status.message, 300)}",
    )


def _read(client: ClientProxy, result: FitRes | EvaluateRes) -> Reply:
    node_id = _node_id(client)
    if result.status.code != Code.OK:
        return _refusal(client, result)
    if isinstance(result, FitRes):
        return Reply(node_id, result.num_examples, result.metrics, _encoded(result.parameters))
    if not isinstance(result.loss, Real):
        return Reply(node_id, fault=f"loss {quote(result.loss)} is not a number")
    # Prefixed, so that a metric of the same name cannot hide the loss.
    metrics = {f"metrics.{key}": value for key, value in result.metrics.items()}
    return Reply(node_id, result.num_examples, {"loss": result.loss, **metrics})


def _encoded(parameters: Parameters) -> dict[str, bytes]:
    return {str(position): data for position, data in enumerate(parameters.tensors)}


def _parameters(encoded: Mapping[str, bytes]) -> Parameters:
    return Parameters(list(encoded.values()), "numpy.ndarray")
