import logging
import os
import tempfile

import pytest
from hypothesis import settings

from simulation.silence import SWITCHES

# Before Flower or Ray is imported, here or in any process that a test starts.
os.environ.update(SWITCHES)
os.environ["OMP_NUM_THREADS"] = "1"  # on tiny tensors, threads only wait for each other
_scratch = tempfile.TemporaryDirectory(prefix="fedsieve-tests-")
os.environ["XDG_CACHE_HOME"] = _scratch.name
os.environ["FLWR_HOME"] = f"{_scratch.name}/flwr"
# Ray joins any cluster whose address lies in this folder. Its sockets need a short path.
_ray = tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True)
os.environ["RAY_TMPDIR"] = _ray.name

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _fresh_logging():
    """A command quietens the loggers of its process, even from a fixture that outlives a test."""
    for name, level in (("flwr", logging.DEBUG), ("flwr.fedsieve", 0), ("fedsieve", 0)):
        logger = logging.getLogger(name)
        logger.setLevel(level)
        logger.propagate = True
    logging.getLogger("fedsieve").handlers = []


@pytest.fixture(
    params=["MessageServer", "LegacyServer"], ids=["message", "legacy"], scope="session"
)
def Server(request):
    """A defended strategy of each Flower API in turn."""
    from tests.flower import harness  # imports Flower, so only once the switches are set

    return getattr(harness, request.param)
