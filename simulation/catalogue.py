"""Every name that a run accepts."""

from attacks.adversary import ATTACKS
from run_config import PROFILES
from server_app.defenses import DEFENSE_NAMES
from workloads.datasets import DATASETS
from workloads.models import MODELS

NAMES = {
    "defenses": DEFENSE_NAMES,
    "attacks": ["none", *ATTACKS],
    "datasets": list(DATASETS),
    "models": list(MODELS),
    "profiles": list(PROFILES),
}
