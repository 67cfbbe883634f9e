"""The tables of one setup: defenses by attacks, and each defense at a glance."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from simulation.report.document import Entry, Table, counted
from simulation.report.estimates import (
    INTERVAL,
    Estimate,
    by_seed,
    estimate,
    joined,
    mean_and_margin,
    shortfall,
)
from simulation.report.factors import (
    NO_ATTACK,
    ORACLE,
    UNDEFENDED,
    is_reference,
)
from simulation.report.grid import Grid, Setup
from simulation.report.metrics import ACCURACY, ATTACK_SUCCESS, METRICS, PERCENT, POINTS, Metric
from simulation.report.reading.runs import Factors, Run


class Comparison:
    def __init__(self, grid: Grid, setup: Setup) -> None:
        self._labels, self._setup, self._runs = grid.labels, setup, setup.runs
        self._seeds = Counter(map(len, setup.cells.values())).most_common(1)[0][0]
        self._references = sum(map(is_reference, setup.defenses))
        self._method = "One seed, so no interval."
        if any(cell[1:] for cell in setup.cells.values()):
            self._method = f"{counted(self._seeds, 'seed')} a cell, unless noted. {INTERVAL}"
        clean = (each for each in (UNDEFENDED, ORACLE) if setup.cell(each, NO_ATTACK))
        self._baseline = next(clean, None)
        means = (estimate(cell, ACCURACY).mean for cell in setup.cells.values())
        self._best_accuracy = max(mean or 0 for mean in means)

    def tables(self) -> Iterator[Table]:
        metrics = measured(self._runs, list(METRICS.values()))
        if len(self._setup.attacks) > 1:
            yield self._overview()
            yield from map(self._by_attack, metrics)
        else:
            if self._baseline and self._setup.defenses[1:]:  # nobody attacks, which has its cost
                yield self._overview()
            for family in dict.fromkeys(metric.family for metric in metrics):
                yield self._by_metric([each for each in metrics if each.family == family])

    def _by_attack(self, metric: Metric) -> Table:
        defenses, attacks = self._setup.defenses, self._setup.attacks
        if metric is ATTACK_SUCCESS:  # of backdoors, and of attacks that may turn out to be
            attacks = [attack for attack in attacks if self._may_apply(metric, attack)]
        rows: list[list[Entry]] = [
            [self._labels[defense], *(self._cell(defense, attack, metric) for attack in attacks)]
            for defense in defenses
        ]
        if metric is ACCURACY and self._baseline:
            clean = self._cell(self._baseline, NO_ATTACK, metric)
            rows.insert(0, [f"no attack ({self._labels[self._baseline]})", *[clean] * len(attacks)])
        return Table(
            metric.heading,
            f"{metric.meaning} {metric.better.capitalize()} is better. {self._method}",
            ["Defense", *(self._labels[attack] for attack in attacks)],
            rows,
            references=self._references + len(rows) - len(defenses),
            folded=not metric.closing,
            name=metric.name,
        )

    def _by_metric(self, metrics: Sequence[Metric]) -> Table:
        (attack,) = self._setup.attacks
        meanings = " ".join(f"{m.label}: {m.meaning[0].lower()}{m.meaning[1:]}" for m in metrics)
        return Table(
            f"{metrics[0].family}, under {self._labels[attack]}",
            f"{meanings} {self._method}",
            ["Defense", *(metric.heading for metric in metrics)],
            [
                [self._labels[defense], *(self._cell(defense, attack, each) for each in metrics)]
                for defense in self._setup.defenses
            ],
            references=self._references,
            name=metrics[0].family,
        )

    def _overview(self) -> Table:
        setup, columns, caption = self._setup, {}, ""
        title = "Each defense's cost with no attacker"
        if setup.attacked:
            title = "Each defense's worst case, and its cost with no attacker"
            caption = "Ranked by worst accuracy, the lowest mean under any attack. "
            for metric in measured(self._runs, [ACCURACY, ATTACK_SUCCESS]):
                worst = {defense: self._worst(defense, metric) for defense in setup.defenses}
                columns[f"Worst {metric.heading.lower()}"] = worst
        if NO_ATTACK in setup.attacks:
            clean = [run for defense in setup.defenses for run in setup.cell(defense, NO_ATTACK)]
            for metric in measured(clean, [ACCURACY, METRICS["false_positive_rate"]]):
                cells = {d: self._cell(d, NO_ATTACK, metric) for d in setup.defenses}
                columns[f"No attack: {metric.heading.lower()}"] = cells
        lowest = {d: cell.mean or 0 for d, cell in next(iter(columns.values())).items()}
        if baseline := self._baseline:
            columns["No attack: cost (points)"] = {d: self._cost(d, baseline) for d in lowest}
            caption += (
                f"The cost is the accuracy lost against {self._labels[baseline]} when nobody "
                "attacks, paired by seed. "
            )
        ranked = sorted(lowest, key=lambda d: (True, -lowest[d]) if not is_reference(d) else ())
        return Table(
            title,
            caption + self._method,
            ["Defense", *columns],
            [[self._labels[d], *(column[d] for column in columns.values())] for d in ranked],
            references=self._references,
            name="overview",
        )

    def _worst(self, defense: Factors, metric: Metric) -> Estimate:
        cells = {
            attack: self._cell(defense, attack, metric)
            for attack in self._setup.attacks
            if attack != NO_ATTACK and self._may_apply(metric, attack)
        }
        sign = 1 if metric.better == "higher" else -1
        means = {attack: sign * c.mean for attack, c in cells.items() if c.mean is not None}
        if not means:
            return Estimate(gap=shortfall([r for a in cells for r in self._setup.cell(defense, a)]))
        attack = min(means, key=means.__getitem__)
        gaps = Counter(
            "incomplete" if self._setup.cell(defense, each) else "not run"
            for each, cell in cells.items()
            if cell.gap
        )
        total = counted(len(cells), "attack")
        return replace(
            cells[attack],
            remark=joined(self._labels[attack], cells[attack].remark),
            gap=joined(*(f"{count} of {total} {state}" for state, count in sorted(gaps.items()))),
        )

    def _cost(self, defense: Factors, baseline: Factors) -> Estimate:
        if defense == baseline:
            return Estimate(remark="baseline")
        runs = self._setup.cell(defense, NO_ATTACK)
        own, plain = (
            by_seed(runs, ACCURACY),
            by_seed(self._setup.cell(baseline, NO_ATTACK), ACCURACY),
        )
        losses = [plain[seed] - own[seed] for seed in own if seed in plain]
        gap = "" if len(losses) == self._seeds else f"{counted(len(losses), 'seed')} paired"
        return Estimate(
            *mean_and_margin(losses), len(losses), POINTS, gap if own else shortfall(runs)
        )

    def _cell(self, defense: Factors, attack: Factors, metric: Metric) -> Estimate:
        cell = estimate(self._setup.cell(defense, attack), metric)
        if cell.mean is None:
            return cell
        ideal = self._best_accuracy if metric is ACCURACY else float(metric.better == "higher")
        unusual = cell.seeds != self._seeds and not cell.gap
        return replace(
            cell,
            remark=joined(cell.remark, counted(cell.seeds, "seed") if unusual else ""),
            harm=min(abs(ideal - cell.mean) / (ideal or 1), 1) if metric.unit is PERCENT else 0,
        )

    def _may_apply(self, metric: Metric, attack: Factors) -> bool:
        runs = [run for d in self._setup.defenses for run in self._setup.cell(d, attack)]
        return bool(measured(runs, [metric])) or not any(run.finished for run in runs)


def measured(runs: Sequence[Run], metrics: Sequence[Metric]) -> list[Metric]:
    """Those that some run has. Accuracy stays, to show the cells of runs that gave none."""
    return [
        metric
        for metric in metrics
        if metric is ACCURACY or any(run.summary.get(metric.key) is not None for run in runs)
    ]
