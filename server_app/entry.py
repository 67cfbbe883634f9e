"""The ServerApp itself."""

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from run_config import RunConfig
from server_app.console import log_to_console, logger
from server_app.experiment import Experiment
from server_app.federation import roll_call


def make_server_app(experiment: Experiment | None = None) -> ServerApp:
    """The app for `experiment`, or else for the run config that Flower supplies."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        if experiment is not None:
            experiment.run(grid, roll_call(grid))
            return
        log_to_console()
        RunConfig.of(context.run_config)  # most slips show before any node is up
        nodes = roll_call(grid)
        Experiment(RunConfig.for_federation(context.run_config, len(nodes))).run(grid, nodes)
        if len(nodes) < 3:
            logger.info(
                "Two nodes cannot outvote an attacker. For more, add "
                "--federation-config num-supernodes=10 to `flwr run`."
            )

    return app
