import os
import tempfile

from hypothesis import settings

from simulation.silence import SWITCHES

# Before Flower or Ray is imported, here or in any process that a test starts.
os.environ.update(SWITCHES)
_scratch = tempfile.TemporaryDirectory(prefix="fedsieve-tests-")
os.environ["XDG_CACHE_HOME"] = _scratch.name
os.environ["FLWR_HOME"] = f"{_scratch.name}/flwr"

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
