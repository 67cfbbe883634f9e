"""Lets simulated attackers work together. A ClientApp sees only its own messages, so these grids
carry what its team has learned, and what colluders may know of the others' updates."""

from pathlib import Path

from torch import nn

from attacks.adversary import Adversary
from attacks.attack import Collusion
from run_config import RunConfig
from server_app.grids import BlockingGrid
from server_app.relay.collusion import CollusionRelay
from server_app.relay.memory import MemoryRelay
from strategies.guard import Guard


def relayed(
    grid: BlockingGrid,
    config: RunConfig,
    adversary: Adversary,
    model: nn.Module,
    guard: Guard,
    out: Path,
) -> BlockingGrid:
    """`grid` itself, unless there are attackers who need a relay."""
    if any(team.attack.learns for team in adversary.teams):
        grid = MemoryRelay(grid, adversary, out if config.resume else None)
    if any(isinstance(team.attack, Collusion) for team in adversary.teams):
        grid = CollusionRelay(grid, adversary, model, guard, config.knowledge == "full")
    return grid
