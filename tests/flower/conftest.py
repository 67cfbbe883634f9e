import pytest

from tests.flower.harness import LegacyServer, MessageServer


@pytest.fixture(params=[MessageServer, LegacyServer], ids=["message", "legacy"], scope="session")
def Server(request):
    return request.param
