"""A site's process: keeps `flower-supernode` running for as long as the server is there.

A SuperNode alone does not come back after the SuperLink restarts, or after it is refused
because its key is not registered yet or its last connection has not expired.
"""

import argparse
import os
import socket
import time
import traceback
from multiprocessing import get_context

_PATIENCE, _PAUSE = 15, 3  # seconds


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--superlink", required=True)
    address = parser.parse_known_args()[0].superlink
    while answers(address):
        node = get_context("fork").Process(target=serve)  # needs no helper processes
        node.start()
        node.join()
        time.sleep(_PAUSE)
    print(f"No server has answered at {address} for {_PATIENCE} s. This site stops.")


def answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        try:
            socket.create_connection((host, int(port)), _PAUSE).close()
            return True
        except OSError:
            time.sleep(1)
    return False


def serve() -> None:
    from flwr.supernode.cli import flower_supernode  # here, to keep the waiting parent small

    try:
        flower_supernode()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)  # else its HTTP thread keeps a disconnected SuperNode alive for good


if __name__ == "__main__":
    main()
