"""Flower's own simulation engine, on Ray."""

import os
from typing import Any
from unittest.mock import patch

from flwr.serverapp import ServerApp
from flwr.supercore import telemetry

from client_app import make_client_app
from run_config import RunConfig
from simulation.ray_session import ray_session
from simulation.silence import SWITCHES


def run_on_ray(server_app: ServerApp, config: RunConfig) -> None:
    # Flower read its switch when it was imported, which may have been long ago.
    with (
        ray_session(runtime_env={"env_vars": {"HOME": os.path.expanduser("~")}}) as ray,
        patch.dict(os.environ, SWITCHES),
        patch.object(telemetry, "FLWR_TELEMETRY_ENABLED", "0"),
    ):
        from flwr.simulation import run_simulation

        cpus = int(ray.cluster_resources()["CPU"])
        gpus = 0 if config.device == "cpu" else min(1, config.threads / cpus)
        resources: dict[str, Any] = {"num_cpus": min(config.threads, cpus), "num_gpus": gpus}
        run_simulation(
            server_app,
            make_client_app(config),
            config.clients,
            backend_config={"client_resources": resources},
        )
