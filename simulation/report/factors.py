"""Picks a run's settings apart, and names its methods."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import PurePath

from simulation.report.reading.runs import Factors, Value, spelled, tunes_attack

NO_ATTACK: Factors = (("attack", "none"),)
UNDEFENDED: Factors = (("defense", "fedavg"),)
ORACLE: Factors = (("defense", "oracle"),)


def is_defense(key: str) -> bool:
    return key == "defense" or key.startswith("defense-options.")


def is_attack(key: str) -> bool:
    return key == "attack" or tunes_attack(key)


def is_setup(key: str) -> bool:
    return not is_defense(key) and not is_attack(key)


def is_reference(defense: Factors) -> bool:
    return defense[:1] in (UNDEFENDED, ORACLE)


def only(factors: Factors, wanted: Callable[[str], bool]) -> Factors:
    return tuple(pair for pair in factors if wanted(pair[0]))


def listed(factors: Factors) -> str:
    return ", ".join(f"{short(key)}={spelled(value)}" for key, value in factors)


def short(key: str) -> str:
    return key.partition("-options.")[2] or key


def differences(group: Sequence[Factors]) -> set[str]:
    shared = set(group[0]).intersection(*group) if group else set()
    return {key for factors in group for key, value in factors if (key, value) not in shared}


def order(value: Value) -> tuple[bool, Value]:
    return isinstance(value, str), value


def labels(cells: Collection[Factors]) -> dict[Factors, str]:
    """What to call each defense and each attack."""
    attacks = _labels("attack", is_attack, cells) | {NO_ATTACK: "no attack"}
    return _labels("defense", is_defense, cells) | attacks


def _labels(
    kind: str, wanted: Callable[[str], bool], cells: Iterable[Factors]
) -> dict[Factors, str]:
    """Each method's name, with the options that tell it from its namesakes."""
    namesakes = defaultdict(list)
    for method in dict.fromkeys(only(factors, wanted) for factors in cells):
        namesakes[str(dict(method)[kind])].append(method)
    files = [PurePath(name).name for name in namesakes]  # the user's code has a long path
    labels = {}
    for (name, methods), file in zip(namesakes.items(), files, strict=True):
        varying = differences(methods)
        for method in methods:
            options = listed(only(method, varying.__contains__))
            shown = file if files.count(file) == 1 and "+" not in name else name
            labels[method] = f"{shown} ({options})" if options else shown
    return labels
