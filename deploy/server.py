"""The `server` service: starts a SuperLink, registers the sites, runs, and writes a report."""

import json
import os
import socket
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w

SERVER = Path("/server")

# The Control API accepts code from anyone who reaches it, so it stays on this container's loopback.
_CONTROL_HOST, _CONTROL_PORT = "127.0.0.1", 8000


def main() -> None:
    config = tomllib.loads((SERVER / "run.toml").read_text())
    out, sites = Path(config["out"]), [f"site-{n}" for n in range(int(config["clients"]))]
    with superlink(out / "superlink.log"):
        register(sites, Path(config["sites"]))
        print(f"Registered {len(sites)} sites. Starting the run.")
        run_id = flwr("run", SERVER / "app", "--run-config", SERVER / "run.toml")["run-id"]
        subprocess.run(["flwr", "log", run_id], check=True)
        (run,) = flwr("list", "--run-id", run_id)["runs"]  # `flwr run` exits 0 on failure too
    if run["status"] != "finished:completed":
        sys.exit(f"The run failed ({run['status']}): {run['status-details']}")
    # The run's files are handed over only on success, which a report must not spoil.
    report = [sys.executable, "-m", "fedsieve", "report", str(out)]
    failed = subprocess.run(report, cwd=SERVER / "app", stdout=subprocess.DEVNULL).returncode
    result = out.name if failed else f"{out.name}/report.html"
    print(f"The run is complete. See results/{result} in the federation's folder.")


@contextmanager
def superlink(log: Path) -> Iterator[None]:
    """A running SuperLink, which the `flwr` command reaches by default."""
    address = f"{_CONTROL_HOST}:{_CONTROL_PORT}"
    connection = {"address": address, "root-certificates": str(SERVER / "ca.crt")}
    home = Path.home() / ".flwr"
    home.mkdir(exist_ok=True)
    connections = {"superlink": {"default": "own", "own": connection}}
    (home / "config.toml").write_text(tomli_w.dumps(connections))

    command = [
        "flower-superlink",
        f"--host={_CONTROL_HOST}",
        f"--port={_CONTROL_PORT}",
        "--fleet-api-address=0.0.0.0:9092",
        "--enable-supernode-auth",
        f"--ssl-ca-certfile={SERVER}/ca.crt",
        f"--ssl-certfile={SERVER}/server.crt",
        f"--ssl-keyfile={SERVER}/server.key",
    ]
    with log.open("a") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            while not _listening():
                if process.poll() is not None:
                    sys.exit(f"The SuperLink did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.2)
            yield
        finally:
            process.terminate()


def register(sites: list[str], names: Path) -> None:
    """Register each site's key, and write down which node id stands for which site."""
    nodes = {
        str(flwr("supernode", "register", SERVER / f"{site}.pub")["node-id"]): site
        for site in sites
    }
    names.write_text(tomli_w.dumps(nodes))


def flwr(*arguments: str | os.PathLike[str]) -> dict[str, Any]:
    command = ["flwr", *arguments, "--format", "json"]
    answer: dict[str, Any] = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    if not answer["success"]:
        sys.exit(f"`flwr {arguments[0]}` failed: {answer['error-message']}")
    return answer


def _listening() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_CONTROL_HOST, _CONTROL_PORT)) == 0


if __name__ == "__main__":
    main()
