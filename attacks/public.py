"""The names that `fedsieve` hands on."""

from attacks.attack import Attack, Collusion
from attacks.backdoors.backdoor import Backdoor
from attacks.search import most_harmful
from attacks.turn import Turn
from attacks.view import View
from workloads.datasets import Samples

__all__ = ["Attack", "Backdoor", "Collusion", "Samples", "Turn", "View", "most_harmful"]
