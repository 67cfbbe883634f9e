"""Keeps what the attackers have learned beside the run's checkpoint."""

from collections.abc import Mapping
from pathlib import Path

import torch

from attacks.turn import Memory
from strategies.operations.checkpoint import (
    CheckpointError,
    Snapshot,
    read_snapshot,
    write_snapshot,
)

Memories = Mapping[str, Memory]


def save_memories(path: Path, round: int, before: Memories, after: Memories) -> None:
    """Both are kept, since the run may end before this round reaches the checkpoint."""
    tensors = {
        f"{moment}/{number}/{key}": value.numpy()
        for moment, memories in (("before", before), ("after", after))
        for number, memory in enumerate(memories.values())
        for key, value in memory.items()
    }
    write_snapshot(path, Snapshot({"round": round, "teams": list(after)}, tensors))


def load_memories(path: Path, done: int) -> dict[str, Memory]:
    """What each team knew after round `done`."""
    saved = read_snapshot(path)
    if saved is None or saved.facts["round"] > done + 1:
        raise CheckpointError(path, f"does not hold the attackers' memory of round {done}")
    moment = "after" if saved.facts["round"] <= done else "before"
    return {
        team: {
            key: torch.from_numpy(value)
            for key, value in saved.section(f"{moment}/{number}").items()
        }
        for number, team in enumerate(saved.facts["teams"])
    }
