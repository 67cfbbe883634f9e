"""Sorts runs into setups, each a grid of defenses by attacks whose cells hold seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from simulation.report.factors import (
    NO_ATTACK,
    ORACLE,
    UNDEFENDED,
    differences,
    is_attack,
    is_defense,
    is_setup,
    labels,
    listed,
    only,
    order,
    shortened,
)
from simulation.report.reading.runs import MAIN_SETTINGS, Factors, Run, Value

# A sweep over these needs its runs without an attack only once.
_THREAT = ("malicious", "knowledge", "attack-start", "attack-stop", "attack-every")


@dataclass(eq=False)
class Setup:
    """The runs that agree in everything but defense, attack and seed."""

    factors: Factors
    cells: dict[tuple[Factors, Factors], list[Run]] = field(default_factory=dict)
    defenses: list[Factors] = field(default_factory=list)
    attacks: list[Factors] = field(default_factory=list)
    borrowed: set[tuple[str, Value]] = field(default_factory=set)  # how its clean runs differ

    @property
    def attacked(self) -> bool:
        return any(attack != NO_ATTACK for _, attack in self.cells)

    @property
    def runs(self) -> list[Run]:
        return [run for cell in self.cells.values() for run in cell]

    def cell(self, defense: Factors, attack: Factors) -> list[Run]:
        return self.cells.get((defense, attack), [])


class Grid:
    def __init__(self, runs: Iterable[Run]) -> None:
        readable = [run for run in runs if run.settings]
        cells = _cells(readable)
        self._brief = shortened(cells)
        self.cells = {self._brief[factors]: cell for factors, cell in cells.items()}
        self.repeats = len(readable) - sum(map(len, self.cells.values()))
        self.setups = _setups(self.cells)
        self.varying = differences([setup.factors for setup in self.setups])
        self._telling = _telling_keys(self.setups, self.varying)
        self.labels = labels(self.cells)
        self.defenses = [name for method, name in self.labels.items() if is_defense(method[0][0])]

    def factors_of(self, run: Run) -> Factors:
        """As the report shows them."""
        return self._brief[run.factors]

    def title(self, factors: Factors) -> str:
        """What tells this setup from the others."""
        return listed(_main_first(only(factors, self._telling.__contains__)))


def _telling_keys(setups: Sequence[Setup], varying: set[str]) -> list[str]:
    """Enough to tell the setups apart. A data set brings many settings with it."""
    settings, keys, kinds = [dict(setup.factors) for setup in setups], list[str](), 1
    for key in sorted(varying, key=_rank):
        if (more := len({tuple(map(each.get, [*keys, key])) for each in settings})) > kinds:
            keys, kinds = [*keys, key], more
    return keys


def _main_first(factors: Factors) -> Factors:
    return tuple(sorted(factors, key=lambda pair: _rank(pair[0])))


def _rank(key: str) -> tuple[int, str]:
    return (*MAIN_SETTINGS, key).index(key), key


def _cells(runs: Sequence[Run]) -> dict[Factors, list[Run]]:
    """A seed that was run twice is one sample: the last that finished."""
    seeds: dict[Factors, dict[int, Run]] = defaultdict(dict)
    for run in runs:
        cell = seeds[run.factors]
        if run.finished or run.seed not in cell:
            cell[run.seed] = run
    return {factors: [cell[seed] for seed in sorted(cell)] for factors, cell in seeds.items()}


def _setups(cells: dict[Factors, list[Run]]) -> list[Setup]:
    setups: dict[Factors, Setup] = {}
    for factors, runs in cells.items():
        common = only(factors, is_setup)
        setup = setups.setdefault(common, Setup(common))
        setup.cells[only(factors, is_defense), only(factors, is_attack)] = runs
    ordered = sorted(
        setups.values(),
        key=lambda setup: (
            not setup.attacked,
            [(key, order(value)) for key, value in _main_first(setup.factors)],
        ),
    )
    ordered = _with_clean_runs_lent(ordered)
    for setup in ordered:
        defenses, attacks = (dict.fromkeys(each) for each in zip(*setup.cells, strict=True))
        setup.defenses = sorted(defenses, key=lambda d: (d[:1] != ORACLE, d[:1] != UNDEFENDED))
        setup.attacks = sorted(attacks, key=lambda attack: attack != NO_ATTACK)
    return ordered


def _with_clean_runs_lent(setups: Sequence[Setup]) -> list[Setup]:
    """A setup whose runs all stand in the tables of others needs no tables of its own."""

    def peaceful(setup: Setup) -> Factors:
        return only(setup.factors, lambda key: key not in _THREAT)

    lenders, lent = defaultdict(list), set()
    for setup in setups:
        for defense, attack in setup.cells:
            if attack == NO_ATTACK:
                lenders[peaceful(setup), defense].append(setup)
    for setup in (each for each in setups if each.attacked):
        share = dict(setup.factors)["malicious"]  # Krum is told it even when nobody attacks
        for defense in dict.fromkeys([UNDEFENDED, *(defense for defense, _ in setup.cells)]):
            offers = lenders[peaceful(setup), defense]
            if offers and setup not in offers:
                lender = min(offers, key=lambda each: dict(each.factors)["malicious"] != share)
                setup.cells[defense, NO_ATTACK] = lender.cell(defense, NO_ATTACK)
                setup.borrowed |= set(lender.factors) - set(setup.factors)
                lent.update(lender.cell(defense, NO_ATTACK))
    return [setup for setup in setups if setup.attacked or not lent.issuperset(setup.runs)]
