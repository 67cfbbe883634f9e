"""Flower's `server_fn` quickstart, plus the `defend` line."""

from flwr.common import Context, Metrics, ndarrays_to_parameters
from flwr.server import ServerApp, ServerAppComponents, ServerConfig
from flwr.server.strategy import FedAvg

from fedsieve import defend
from legacy_example.task import make_model


def weighted_accuracy(results: list[tuple[int, Metrics]]) -> Metrics:
    right = sum(count * float(metrics["accuracy"]) for count, metrics in results)
    return {"accuracy": right / sum(count for count, _ in results)}


def server_fn(context: Context) -> ServerAppComponents:
    model = make_model()
    weights = [value.numpy() for value in model.state_dict().values()]
    strategy = FedAvg(
        initial_parameters=ndarrays_to_parameters(weights),
        evaluate_metrics_aggregation_fn=weighted_accuracy,
    )
    strategy = defend(strategy, model=model)
    config = ServerConfig(num_rounds=int(context.run_config["num-server-rounds"]))
    return ServerAppComponents(strategy=strategy, config=config)


app = ServerApp(server_fn=server_fn)
