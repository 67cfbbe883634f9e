"""The attacks that the docs show."""

import re
from pathlib import Path

from tests.runs.helpers import simulate

ROOT = Path(__file__).parents[2]


def test_the_example_harms_the_class_that_its_option_names(tmp_path):
    attack = f"{ROOT}/examples/own-methods/my_attack.py:Confuse"
    settings = {"attack_options": "source=3", "defense": "fedavg", "rounds": 10}
    by_class = simulate(tmp_path, attack=attack, **settings)["class_accuracy"]
    assert by_class[3] < 0.5 < by_class[1]


def test_the_collusion_in_the_docs_plants_a_backdoor_through_multi_krum(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/attacks.md").read_text(), re.DOTALL)
    (tmp_path / "sneaky.py").write_text(code)
    settings = {"attack": f"{tmp_path}/sneaky.py:Sneaky", "defense": "multi-krum", "rounds": 20}
    summary = simulate(tmp_path / "run", **settings)
    assert summary["false_negative_rate"] == 1 and summary["attack_success_rate"] > 0.5
