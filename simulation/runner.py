"""Runs one config on an engine."""

from importlib.util import find_spec

from client_app import make_client_app
from run_config import RunConfig, SettingsError, unknown
from server_app import make_server_app
from server_app.experiment import Experiment
from simulation.local import run_locally
from simulation.ray_engine import run_on_ray

ENGINES = ("local", "ray")


def run(config: RunConfig, engine: str = "local") -> Experiment:
    """Check the settings, train, and return the finished experiment."""
    if engine not in ENGINES:
        raise unknown("engine", engine, ENGINES)
    if engine == "ray" and find_spec("ray") is None:
        raise SettingsError('The ray engine needs Ray: pip install "flwr[simulation]".')
    if config.sites:
        raise SettingsError(
            "sites names the nodes of a deployment. A simulation numbers its clients."
        )
    experiment = Experiment(config)
    server_app, client_app = make_server_app(experiment), make_client_app(config)
    if engine == "ray":
        run_on_ray(server_app, client_app, config)
    else:
        run_locally(server_app, client_app, config.clients)
    return experiment
