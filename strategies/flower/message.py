"""The adapter for `flwr.serverapp.strategy`."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg, Result, Strategy
from flwr.serverapp.strategy.strategy_utils import aggregate_metricrecords

from strategies.flower.layers import layers, still_is
from strategies.flower.records import Array, bytes_of, record_of, reply_of
from strategies.flower.replay import Replay
from strategies.flower.wrapper import Wrapper
from strategies.log import logger
from strategies.replies.averaging import Averaging
from strategies.replies.reply import Reply, Share, quote

_FEDAVG = FedAvg.aggregate_train


class DefendedStrategy(Wrapper[Strategy], Strategy):
    _instructions: Sequence[Message] = ()

    def start(self, *args: Any, **kwargs: Any) -> Result:
        """Run the inner strategy's own loop, which a subclass may have replaced, on our hooks."""
        kind = type(self.strategy)
        hooks = {name: staticmethod(getattr(self, name)) for name in Strategy.__abstractmethods__}
        hooked: Strategy = object.__new__(type(kind.__name__, (kind,), hooks))
        hooked.__dict__ = self.strategy.__dict__
        if self._resumption:
            args, kwargs = self._replay.arguments(args, kwargs)
        return hooked.start(*args, **kwargs)

    def summary(self) -> None:
        logger.info(
            "\t├──> Defense%s: %r", " (watch mode)" if self.guard.watch else "", self.defense
        )
        self.strategy.summary()

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        arrays = record_of(self._begin_training(server_round, bytes_of(arrays)))
        if self._played(server_round):
            return []
        with self._quorum.reached("train", lambda: grid.get_node_ids()):
            self._note(self.strategy.configure_train(server_round, arrays, config, grid))
        self._review_cohort(server_round)
        return self._instructions

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        if self._played(server_round):
            return record_of(self.guard.sent.encoded), self._replay.recall("train", server_round)
        messages = self._read_all(replies, training=True)
        shares = self._screen_training(server_round, messages, self._averaging)
        arrays, metrics = None, None
        if shares:
            rebuilt = [self._rebuild(messages[share.reply], share) for share in shares]
            arrays, metrics = self.strategy.aggregate_train(server_round, rebuilt)
        metrics = MetricRecord({**(metrics or {}), **self._counts()})
        self._replay.keep("train", server_round, metrics)
        model = self._end_training(server_round, None if arrays is None else bytes_of(arrays))
        return record_of(model), metrics

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        if server_round < self.resumed_after:
            return self._note([])
        with self._quorum.reached("evaluate", lambda: grid.get_node_ids()):
            return self._note(self.strategy.configure_evaluate(server_round, arrays, config, grid))

    def aggregate_evaluate(
        self, server_round: int, replies: Iterable[Message]
    ) -> MetricRecord | None:
        if server_round < self.resumed_after:
            return self._replay.recall("evaluate", server_round)
        messages = self._read_all(replies, training=False)
        shares = self._screen_evaluation(server_round, messages)
        rebuilt = [self._rebuild(messages[share.reply], share) for share in shares]
        metrics = self.strategy.aggregate_evaluate(server_round, rebuilt)
        self._replay.keep("evaluate", server_round, metrics)
        return metrics

    def _note(self, instructions: Iterable[Message]) -> Sequence[Message]:
        self._instructions = list(instructions)
        self._asked = {each.metadata.dst_node_id for each in self._instructions}
        return self._instructions

    @property
    def _replay(self) -> Replay:
        return Replay(self._resumption.metrics if self._resumption else {}, self.resumed_after)

    @property
    def _averaging(self) -> Averaging | None:
        """FedAvg's, unless any code of the user's might read the arrays."""
        on_metrics = getattr(self.strategy, "train_metrics_aggr_fn", None)
        plain = still_is(self.strategy.aggregate_train, _FEDAVG)
        return Averaging(float) if plain and on_metrics is aggregate_metricrecords else None

    @property
    def _weight_key(self) -> str:
        keys = (getattr(layer, "weighted_by_key", None) for layer in layers(self.strategy))
        return next(filter(None, keys), "num-examples")

    def _read_all(self, replies: Iterable[Message], *, training: bool) -> dict[Reply, Message]:
        asked = {each.metadata.message_id: each.metadata.dst_node_id for each in self._instructions}
        asked.pop("", None)
        messages, weight_key = {}, self._weight_key
        for message in replies:
            if message.has_error():
                # The SuperLink answers for a dead node under its own id.
                node_id = asked.get(
                    message.metadata.reply_to_message_id, message.metadata.src_node_id
                )
                reply = Reply(
                    node_id,
                    absence=f"error {message.error.code}: {quote(message.error.reason, 300)}",
                )
            else:
                reply = reply_of(
                    message.metadata.src_node_id, message.content, weight_key, training=training
                )
            messages[reply] = message
        return messages

    def _rebuild(self, message: Message, share: Share) -> Message:
        """A new message, since some strategies empty the ones that they get."""
        metrics_name, *arrays_name = share.reply.records
        metrics: dict[str, Any] = {**share.reply.metrics, self._weight_key: share.weight}
        records = {metrics_name: MetricRecord(metrics)} | {
            name: record_of(share.arrays, Array) for name in arrays_name
        }
        rebuilt = copy.copy(message)
        rebuilt.content = RecordDict({**message.content, **records})
        return rebuilt
