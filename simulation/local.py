"""The local engine: a Grid that calls the ClientApp directly."""

import traceback
from collections.abc import Iterable

from flwr.app import Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.serverapp import ServerApp
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

from server_app.grids import BlockingGrid

_RUN_ID = 1
_FIRST_NODE_ID = 100  # clear of the SuperLink's


class LocalGrid(BlockingGrid):
    def __init__(self, client_app: ClientApp, nodes: int) -> None:
        super().__init__(Run.create_empty(_RUN_ID))
        # Flower builds no Message until it knows whose task it is in.
        TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = (
            1,
            _RUN_ID,
            SUPERLINK_NODE_ID,
        )
        self._client_app = client_app
        self._contexts = {
            node_id: Context(
                _RUN_ID,
                node_id,
                {"partition-id": number, "num-partitions": nodes},
                RecordDict(),
                {},
            )
            for number, node_id in enumerate(range(_FIRST_NODE_ID, _FIRST_NODE_ID + nodes))
        }

    def get_node_ids(self) -> list[int]:
        return list(self._contexts)

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        return [self._deliver(message) for message in messages]

    def answer(self, message: Message) -> Message:
        try:
            return self._client_app(message, self._contexts[message.metadata.dst_node_id])
        except Exception:
            return Message(
                Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, traceback.format_exc()),
                reply_to=message,
            )

    def serve(self, server_app: ServerApp) -> None:
        server_app(self, Context(_RUN_ID, SUPERLINK_NODE_ID, {}, RecordDict(), {}))

    def _deliver(self, message: Message) -> Message:
        return self.answer(self._numbered(message))
