"""Which files a run's data comes from. Imports no torch."""

from pathlib import Path

from run_config import RunConfig
from run_config.user_code import is_reference


def data_files(config: RunConfig) -> list[Path]:
    """The user's own table or image folder. A factory is code, and what it reads is unknown."""
    path = Path(config.dataset)
    return [path] if path.is_absolute() and not is_reference(config.dataset) else []
