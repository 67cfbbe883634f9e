"""Real Flower processes on this machine's loopback, for tests and benchmarks."""

import json
import os
import socket
import subprocess
import sysconfig
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import psutil
import tomli_w
from packaging.version import Version

from deploy.keys import Authority, site_key
from simulation.silence import silent_environment

ROOT = Path(__file__).parent.parent
BIN = Path(sysconfig.get_path("scripts"))


def wait_until(condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Nothing happened in {seconds} s.")
        time.sleep(0.1)


class Flower:
    """A SuperLink with TLS, and the `flwr` command pointed at it. Closing ends all processes."""

    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder, self._flags, self._port = folder, flags, _free_port()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        path = os.pathsep.join([str(BIN), *os.get_exec_path()])
        self._environment = {
            **os.environ,
            **silent_environment(),
            "FLWR_HOME": str(folder),
            "PATH": path,
        }
        (folder / "server.crt").write_bytes(
            Authority(folder).certify(folder / "server.key", ["127.0.0.1"])
        )
        connection = {
            "address": f"127.0.0.1:{self._port}",
            "root-certificates": str(folder / "ca.crt"),
        }
        (folder / "config.toml").write_text(
            tomli_w.dumps({"superlink": {"default": "own", "own": connection}})
        )

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self._processes):
            self.kill(name)

    def start(self) -> None:
        tls = ("--ssl-ca-certfile=ca.crt", "--ssl-certfile=server.crt", "--ssl-keyfile=server.key")
        self._spawn("superlink", "flower-superlink", f"--port={self._port}", *tls, *self._flags)
        wait_until(lambda: _listening(self._port))

    def kill(self, name: str) -> None:
        """End a process and all that it started, with no chance to clean up."""
        process = self._processes.pop(name)
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            for each in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()

    def flwr(self, *arguments: str | Path) -> str:
        done = subprocess.run(
            [BIN / "fedsieve", "flwr", *arguments],
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        if done.returncode:
            raise RuntimeError(done.stdout)
        return done.stdout

    def submit(self, app: Path, *flags: str, **settings: Any) -> str:
        """Start a run and return its id."""
        pairs = (
            f"{key.replace('_', '-')}={json.dumps(value, default=str)}"
            for key, value in settings.items()
        )
        config = ["--run-config", " ".join(pairs)] if settings else []
        return str(self._answer("run", app, *flags, *config)["run-id"])

    def run(self, app: Path, *flags: str, **settings: Any) -> str:
        """Wait for a run and return its output."""
        return self.flwr("log", self.submit(app, *flags, **settings))

    def _answer(self, *arguments: str | Path) -> dict[str, Any]:
        answer: dict[str, Any] = json.loads(self.flwr(*arguments, "--format", "json"))
        if not answer["success"]:
            raise RuntimeError(answer)
        return answer

    def _spawn(self, name: str, *command: str) -> None:
        with (self.folder / f"{name}.log").open("a") as log:
            self._processes[name] = subprocess.Popen(
                command, env=self._environment, cwd=self.folder, stdout=log, stderr=log
            )


class Deployment(Flower):
    """With a SuperNode for each site, authenticated by its own key."""

    def __init__(self, folder: Path, names: list[str]) -> None:
        self.sites, self._names = folder / "sites.toml", names
        # Up to 1.39, nodes speak gRPC on a port of their own; later, HTTPS on the common one.
        grpc = Version(version("flwr")) < Version("1.40")
        self._fleet = f"127.0.0.1:{_free_port()}" if grpc else ""
        super().__init__(
            folder,
            "--enable-supernode-auth",
            *([f"--fleet-api-address={self._fleet}"] if grpc else []),
        )

    def start(self) -> None:
        super().start()
        nodes = {}
        for name in self._names:
            public = self.folder / f"{name}.pub"
            public.write_bytes(site_key(self.folder / f"{name}.key"))
            nodes[str(self._answer("supernode", "register", public)["node-id"])] = name
            self.start_node(name)
        self.sites.write_text(tomli_w.dumps(nodes))

    def start_node(self, name: str) -> None:
        self._spawn(
            name,
            "flower-supernode",
            f"--superlink={self._fleet or f'127.0.0.1:{self._port}'}",
            f"--port={_free_port()}",
            "--root-certificates=ca.crt",
            f"--auth-supernode-private-key={name}.key",
            "--node-config",
            f"partition-id={self._names.index(name)} num-partitions={len(self._names)}",
        )


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
