"""Every defense and every attack on Ray, beside the same run in process."""

from itertools import cycle

import pytest

from attacks.adversary import ATTACKS
from fedsieve import run
from server_app.defenses import KINDS
from tests.runs.helpers import outcome
from tests.runs.test_local_runs import SHORT_WARM_UP

assert len(KINDS) >= len(ATTACKS)


@pytest.mark.slow
@pytest.mark.parametrize(("defense", "attack"), list(zip(KINDS, cycle(ATTACKS))))
def test_ray_gives_the_local_result(tmp_path, defense, attack):
    settings = {
        "defense": defense,
        "defense_options": SHORT_WARM_UP.get(defense.split("-")[0]),
        "attack": attack,
        "rounds": 3,
        **({"model": "resnet20", "train_size": 100} if attack == "forged-buffers" else {}),
    }
    local, ray = (run(engine=name, out=tmp_path / name, **settings) for name in ("local", "ray"))
    assert outcome(ray.folder) == outcome(local.folder)
