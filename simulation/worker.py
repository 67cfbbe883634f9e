"""A process that answers messages for the local engine."""

import os
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from flwr.app import Message

from client_app import make_client_app
from client_app.client import client_for
from run_config import RunConfig
from server_app.console import logger
from simulation.local import LocalGrid


class Worker:
    """Started as a command: a fork is unsafe with threads, and a spawn reruns the user's script."""

    def __init__(self, config: RunConfig) -> None:
        self._pipe, other_end = Pipe()
        with other_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(other_end.fileno())],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                stdin=subprocess.DEVNULL,
                pass_fds=[other_end.fileno()],
                process_group=0,  # Ctrl-C is for the run to handle
            )
        self._started = False
        self.send(config)

    def is_ready(self) -> bool:
        if not self._started and not self._pipe.closed and self._pipe.poll():
            self._started = bool(self.receive())
        return self._started and not self._pipe.closed

    def send(self, content: RunConfig | list[Message]) -> None:
        with suppress(OSError):  # `receive` reports the death
            self._pipe.send(content)

    def receive(self) -> Any:
        """The answer to what was last sent, or None from a worker that has died."""
        try:
            return self._pipe.recv()
        except EOFError, OSError:
            logger.warning("A worker process has died. The run goes on without it.")
            self.close()
            return None

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._pipe.close()


def _work(pipe: Connection) -> None:
    config = pipe.recv()
    grid = LocalGrid(make_client_app(config), config.clients)
    client_for(config)
    pipe.send("ready")
    while True:
        pipe.send([grid.answer(message) for message in pipe.recv()])


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the run has ended
        _work(Connection(int(sys.argv[1])))
