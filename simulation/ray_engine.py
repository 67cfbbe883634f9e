"""Flower's own simulation engine, on Ray."""

import logging
import os
import sys
from typing import Any
from unittest.mock import patch

from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.supercore import telemetry

from run_config import RunConfig
from simulation.silence import silent_environment


def run_on_ray(server_app: ServerApp, client_app: ClientApp, config: RunConfig) -> None:
    workers = {"HOME": os.path.expanduser("~"), "PYTHONPATH": os.pathsep.join(sys.path)}
    # Flower read its switch when it was imported, which may have been long ago.
    with (
        patch.dict(os.environ, silent_environment()),
        patch.object(telemetry, "FLWR_TELEMETRY_ENABLED", "0"),
    ):
        import ray  # reads its switches on import
        from flwr.simulation import run_simulation

        ray.init(
            include_dashboard=False, logging_level=logging.ERROR, runtime_env={"env_vars": workers}
        )
        try:
            cpus = int(ray.cluster_resources()["CPU"])
            gpus = 0 if config.device == "cpu" else min(1, config.threads / cpus)
            resources: dict[str, Any] = {"num_cpus": min(config.threads, cpus), "num_gpus": gpus}
            run_simulation(
                server_app,
                client_app,
                config.clients,
                backend_config={"client_resources": resources},
            )
        finally:
            ray.shutdown()
