"""The defenses by name."""

from collections.abc import Mapping
from typing import Any, get_args

from strategies.defense import Defense
from strategies.defenses.alignins import AlignIns
from strategies.defenses.deepsight import DeepSight
from strategies.defenses.fedredefense import FedREDefense
from strategies.defenses.flame import FLAME
from strategies.defenses.fldetector import FLDetector
from strategies.defenses.fltrust import FLTrust
from strategies.defenses.foolsgold import FoolsGold
from strategies.defenses.freqfed import FreqFed
from strategies.defenses.gan import GanAuth, Variant
from strategies.defenses.indicator import BackdoorIndicator
from strategies.defenses.rules import RULES
from strategies.defenses.safefl import SafeFL
from strategies.options import unknown
from strategies.sieve.sieve import Sieve

DEFAULT_DEFENSE = "sieve"

_FILTERS: tuple[type[Defense], ...] = (
    FLAME,
    FLDetector,
    FLTrust,
    DeepSight,
    BackdoorIndicator,
    FreqFed,
    FedREDefense,
    FoolsGold,
    AlignIns,
)

# A name stands for a class and the options that the name fixes.
DEFENSES: dict[str, tuple[type[Defense], dict[str, str]]] = {
    "sieve": (Sieve, {}),
    **{f"safefl-{variant}": (SafeFL, {"variant": variant}) for variant in ("ml", "cl")},
    **{f"gan-{variant}": (GanAuth, {"variant": variant}) for variant in get_args(Variant)},
    **{name: (rule, {}) for name, rule in RULES.items()},
    **{kind.name: (kind, {}) for kind in _FILTERS},
}


def make_defense(name: str, options: Mapping[str, Any] | None = None) -> Defense:
    if name == "oracle":
        raise ValueError("'oracle' is told who attacks, so it exists only in `fedsieve run`.")
    if name not in DEFENSES:
        raise unknown("defense", name, DEFENSES)
    kind, fixed = DEFENSES[name]
    options = dict(options or {})
    for key in fixed.keys() & options.keys():
        raise ValueError(f"The name {name!r} already sets {key}; choose another name instead.")
    return kind(**fixed, **options)
