import pytest

from deploy.loopback import Flower


@pytest.fixture(scope="module")
def flower(tmp_path_factory):
    """A SuperLink that simulates, as the one that `flwr run` starts by itself does."""
    with Flower(tmp_path_factory.mktemp("flower"), "--simulation") as flower:
        yield flower
