"""Sieve's time and memory on large rounds, beside Flower's own median in the same run."""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import FedAvg, FedMedian

from simulation.local import LocalGrid
from strategies.flower.defend import defend

# Clients, and the shapes of the model's matrices.
SIZES = {
    "10 x 60k": (10, [(120, 400), (84, 120), (10, 84)]),
    "100 x 1M": (100, [(256, 784), (512, 256), (512, 512), (768, 512), (10, 768)]),
    "10 x 11M": (10, [(512, 4608)] * 4 + [(256, 2304)] * 2 + [(128, 1152)] * 3 + [(10, 512)]),
    "1,000 x 60k": (1000, [(120, 400), (84, 120), (10, 84)]),
}
STRATEGIES: dict[str, Callable[[], Any]] = {"median": FedMedian, "sieve": lambda: defend(FedAvg())}


def measure(name: str, clients: int, shapes: list[tuple[int, int]]) -> tuple[float, float]:
    """The median seconds of aggregate_train, and its peak memory as a multiple of the updates."""
    strategy, grid = STRATEGIES[name](), LocalGrid(ClientApp(), clients)
    random = np.random.default_rng(0)
    model = [random.standard_normal(shape, np.float32) for shape in shapes]
    seconds, before = [], 0
    for number in (1, 2, 3):
        replies = []
        for asked in strategy.configure_train(number, ArrayRecord(model), ConfigRecord(), grid):
            arrays = [
                each + 0.01 * random.standard_normal(each.shape, np.float32) for each in model
            ]
            content = {"arrays": ArrayRecord(arrays), "metrics": MetricRecord({"num-examples": 1})}
            replies.append(Message(RecordDict(content), reply_to=asked))  # type: ignore[arg-type]
        before = before or _peak()
        started = time.perf_counter()
        strategy.aggregate_train(number, replies)
        seconds.append(time.perf_counter() - started)
    return median(seconds), (_peak() - before) / (clients * sum(each.nbytes for each in model))


def _peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main() -> None:
    print("| Clients x parameters | FedMedian | Sieve | Its extra memory |\n|---|---|---|---|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for label, size in SIZES.items():
            (theirs, _), (ours, memory) = (
                pool.submit(measure, n, *size).result() for n in STRATEGIES
            )
            print(f"| {label} | {theirs:.3f} s | {ours:.3f} s | {memory:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
