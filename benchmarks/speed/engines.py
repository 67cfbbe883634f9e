"""The `safefl` profile on each engine, beside a stock Flower app that does the same training."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks.speed.processes import Table, fedsieve, rows_in
from deploy.loopback import ROOT, Flower
from run_config import PROFILES

_STOCK = Path(__file__).parent / "stock"
_WHOLE = PROFILES["safefl"]["rounds"]
# As many test images a round as in the profile, which tests on ten times these every tenth round.
EVEN_TESTS = {"test_size": 1000, "evaluate_every": 1}


class Case(NamedTuple):
    name: str
    rounds: int
    flags: dict[str, Any] | None = None  # of `fedsieve run`
    app: Path | None = None  # for `flwr run`


class Times(NamedTuple):
    round: float
    rest: float
    accuracy: float

    @property
    def whole(self) -> float:
        return self.rest + _WHOLE * self.round


def tables(options: argparse.Namespace) -> Iterator[Table]:
    stock, ours = "A stock app, `flwr run`", "`flwr run`"
    ray, local = "`fedsieve run --engine ray`", "`fedsieve run`"
    whole = _WHOLE if options.full else None
    usual = [
        Case(stock, whole or 6, app=_STOCK),
        Case(ours, 6, app=ROOT),
        Case(ray, 6, {"engine": "ray"}),
        Case("`fedsieve run --processes 1`", whole or 6, {"processes": 1}),
        Case(local, whole or 30, {}),
        Case(f"{local}, with SafeFL", whole or 39, {"defense": "safefl-cl"}),
    ]
    large = [Case(stock, 2, app=_STOCK), Case(ours, 2, app=ROOT), Case(ray, 2, {"engine": "ray"})]
    if options.full:
        large.append(Case(local, 6, {}))
    for clients, cases in ((100, usual), (1000, large)):
        times = [_measured(case, clients, options.data_dir) for case in cases]
        header: list[object] = ["How", "Rounds run", "A round", "For each client"]
        header += ["Start and end", f"{_WHOLE} rounds", "Speed-up", "Accuracy"]
        rows = [_row(*each, clients, times[0]) for each in zip(cases, times, strict=True)]
        yield f"The `safefl` profile with {clients:,} clients", [header, *rows]


def _row(case: Case, times: Times, clients: int, stock: Times) -> list[object]:
    whole = case.rounds == _WHOLE
    return [
        *(case.name, case.rounds, f"{times.round:.2f} s"),
        *(f"{1000 * times.round / clients:.1f} ms", f"{times.rest:.0f} s"),
        f"{'' if whole else 'about '}{times.whole:,.0f} s",
        f"{stock.whole / times.whole:.1f}x",
        f"{times.accuracy:.0%}" if whole else "",
    ]


def _measured(case: Case, clients: int, data_dir: Path) -> Times:
    with TemporaryDirectory() as scratch:
        folder, out = Path(scratch), Path(scratch, "out")
        settings = {"data_dir": data_dir, "out": out, "clients": clients, "rounds": case.rounds}
        settings |= EVEN_TESTS if case.rounds < _WHOLE else {}
        settings |= {} if case.app == _STOCK else {"profile": "safefl", "defense": "fedavg"}
        if case.app:
            seconds = _under_flwr_run(folder, case.app, settings)
        else:
            seconds = fedsieve(folder, "run", **settings | (case.flags or {}))
        rounds = rows_in(out / "rounds.jsonl")
    assert len(rounds) == case.rounds, f"{case.name} ended after {len(rounds)} rounds"
    counted = max(1, case.rounds // 3)  # the last ones, when all processes have started
    round = (rounds[-1]["seconds"] - rounds[-1 - counted]["seconds"]) / counted
    return Times(round, seconds - case.rounds * round, rounds[-1]["accuracy"])


def _under_flwr_run(folder: Path, app: Path, settings: dict[str, Any]) -> float:
    """The SuperLink is up before the clock starts, as it is from a user's second run on."""
    nodes = f"num-supernodes={settings['clients']} client-resources-num-cpus=1"
    with Flower(folder, "--simulation") as flower:
        started = time.perf_counter()
        output = flower.run(app, "--federation-config", nodes, **settings)
        assert "Traceback" not in output, output
        return time.perf_counter() - started
