import shutil

import pytest

from tests.reports.folders import RELEASED


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "released")
