"""The figures behind the targets. Each table takes the profiles' benches by name."""

from collections.abc import Iterator
from statistics import fmean

from benchmarks.markdown import Row
from benchmarks.sieve.contests import own_harms, rivals_harms
from benchmarks.sieve.harm import Benches, Harm, trial
from benchmarks.sieve.plan import ABLATED, CONTESTS, RARE_CLASS, RIVALS, SEARCHES, SKEWS, THREATS
from benchmarks.sieve.targets import (
    LOSS,
    REJECTED,
    SUCCESS,
    UNATTACKED_LOSS,
    UNATTACKED_REJECTED,
    marked,
)
from strategies.sieve.kinds import PARTS


def attacks(benches: Benches) -> Iterator[Row]:
    yield "Attack", *(each for name in benches for each in (f"`{name}` harm", "errors"))
    columns = [bench.attacks() for bench in benches.values()]
    for name in THREATS:
        if any(name in column for column in columns):
            yield name, *(cell for column in columns for cell in _cells(name, column.get(name)))


def skews(benches: Benches) -> Iterator[Row]:
    yield "No attack, with", "On", "Accuracy lost", f"Of class {RARE_CLASS}", "Rejected", "Cut"
    for profile, bench in benches.items():
        if bench.profile.skewed:
            harms = bench.measure([trial(each) for each in SKEWS.values()])
            for (name, settings), harm in zip(SKEWS.items(), harms, strict=True):
                lost, rejected = _cells("none", harm)
                rare = (
                    marked(harm.class_lost(RARE_CLASS), 0) if "specialist-class" in settings else ""
                )
                yield name, f"`{profile}`", lost, rare, rejected, marked(harm.cut)


def rivals(benches: Benches) -> Iterator[Row]:
    yield "On", "Attack", "sieve", *RIVALS
    for profile, bench in benches.items():
        own, others = own_harms(bench), rivals_harms(bench).values()
        for name in CONTESTS:
            if met := [harms[name] for harms in others if name in harms]:
                aim = max(0, min(met)) / 2 if name in SEARCHES else float("inf")
                cells = (marked(harms[name]) if name in harms else "" for harms in others)
                yield f"`{profile}`", name, marked(own[name], aim), *cells


def ablation(benches: Benches) -> Iterator[Row]:
    """On the first of the profiles."""
    yield "Without", "Attackers missed", "Mean harm", "Worst harm", "Misses grow most under", "By"
    parts = ("", *PARTS)
    options = [part and f"without={part}" for part in parts]
    trials = [trial(threat, "sieve", each) for each in options for threat in ABLATED.values()]
    found = iter(next(iter(benches.values())).measure(trials, one_seed=True))
    harms = {part: {name: next(found) for name in ABLATED} for part in parts}
    for part, own in harms.items():
        missed = {name: harm.attackers_missed for name, harm in own.items()}
        growth, name = max((missed[n] - harms[""][n].attackers_missed, n) for n in ABLATED)
        worst = [harm.worst for harm in own.values()]
        figures = map(marked, (fmean(missed.values()), fmean(worst), max(worst)))
        yield part or "nothing", *figures, *((name, f"{growth:.0f}") if growth > 0 else ("", ""))


def _cells(attack: str, harm: Harm | None) -> tuple[str, str]:
    if harm is None:
        return "", ""
    if attack == "none":
        lost = marked(harm.accuracy_lost, UNATTACKED_LOSS)
        return lost, marked(harm.honest_rejected, UNATTACKED_REJECTED)
    gained = "" if harm.success_gained is None else f", {marked(harm.success_gained, SUCCESS)}"
    errors = f"{marked(harm.honest_rejected, REJECTED)}, {harm.attackers_missed:.0f}"
    return marked(harm.accuracy_lost, LOSS) + gained, errors
