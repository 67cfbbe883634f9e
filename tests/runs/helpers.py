import json

from run_config import RunConfig
from simulation.runner import run


def simulate(out, **settings):
    return run(RunConfig.of({"out": out, **settings})).summary


def lines(folder, name):
    return [json.loads(line) for line in (folder / name).read_text().splitlines()]


def outcome(folder):
    """All that a run leaves, but for its timings."""
    rounds = [
        {**each, "seconds": None, "server_seconds": None} for each in lines(folder, "rounds.jsonl")
    ]
    return rounds, lines(folder, "verdicts.jsonl"), (folder / "model.safetensors").read_bytes()
