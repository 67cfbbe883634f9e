"""Routes messages. Flower may start a process for each one, so torch is imported late."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from flwr.app import ConfigRecord, Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp

from run_config import AttackError, RunConfig

if TYPE_CHECKING:
    from client_app.client import Client


def make_client_app(config: RunConfig | None = None) -> ClientApp:
    """The app for `config`, or else for the run config that Flower supplies."""
    app = ClientApp()

    @app.query()
    def introduce(message: Message, context: Context) -> Message:
        keys = ("partition-id", "num-partitions")
        place = ConfigRecord({key: context.node_config[key] for key in keys})
        return Message(RecordDict({"node": place}), reply_to=message)

    def answer(task: str, message: Message, context: Context) -> Message:
        number = int(context.node_config["partition-id"])
        try:
            content = getattr(_client(config, context), task)(number, message.content)
        except AttackError as error:
            return Message(Error(AttackError.CODE, str(error)), reply_to=message)
        return Message(content, reply_to=message)

    @app.train()
    def train(message: Message, context: Context) -> Message:
        return answer("train", message, context)

    @app.train("learn")
    def learn(message: Message, context: Context) -> Message:
        return answer("learn", message, context)

    @app.train("craft")
    def craft(message: Message, context: Context) -> Message:
        return answer("craft", message, context)

    return app


def _client(config: RunConfig | None, context: Context) -> Client:
    from client_app.client import client_for

    nodes = int(context.node_config["num-partitions"])
    return client_for(config or _config(context.run_id, nodes, *context.run_config.items()))


@lru_cache(maxsize=1)
def _config(run_id: int, nodes: int, *settings: tuple[str, Any]) -> RunConfig:
    """Read once a run, since it may take a settings file and a whole CSV file."""
    return RunConfig.for_federation(dict(settings), nodes)
