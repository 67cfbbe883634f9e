"""Sieve's aims, and how near it comes on each profile."""

from collections.abc import Iterator
from statistics import fmean

from benchmarks.markdown import Row
from benchmarks.sieve.contests import best_of, is_complete, own_harms, rivals_harms, worst_of
from benchmarks.sieve.harm import Bench, Benches
from benchmarks.sieve.plan import SAFEFL_FIVE, SEARCHES

UNATTACKED_LOSS, UNATTACKED_REJECTED = 0.5, 1
LOSS, SUCCESS, REJECTED = 1, 2, 2
_DETECTION = 0.992
_SERVER_SHARE = 10


def targets(benches: Benches) -> Iterator[Row]:
    yield "", "Aim", *(f"`{name}`" for name in benches)
    for row in zip(*map(_column, benches.values()), strict=True):
        yield *row[0][:2], *(cell for _, _, cell in row)


def marked(value: float, most: float = float("inf")) -> str:
    """In bold if it misses its aim, as far as it is shown."""
    return _bold(f"{value:z.1f}", round(value, 1) > most)


def _column(bench: Bench) -> Iterator[tuple[str, object, str]]:
    harms = bench.attacks()
    calm = harms.pop("none")
    fixed = {name: harm for name, harm in harms.items() if name not in SEARCHES}
    gains = [harm.success_gained for harm in fixed.values() if harm.success_gained is not None]
    detection = fmean(harms[name].mean("detection_accuracy") for name in SAFEFL_FIVE) / 100
    yield "Seeds", "", ", ".join(map(str, bench.profile.seeds))
    yield _one("No attack: updates rejected, %", calm.honest_rejected, UNATTACKED_REJECTED)
    yield "No attack: updates cut to under half, %", "", marked(calm.cut)
    yield _one("No attack: accuracy lost", calm.accuracy_lost, UNATTACKED_LOSS)
    yield _all("Accuracy lost", [harm.accuracy_lost for harm in fixed.values()], LOSS)
    yield _all("Backdoors' success gained", gains, SUCCESS)
    yield _all("Honest rejected, %", [harm.honest_rejected for harm in fixed.values()], REJECTED)
    yield (
        "Detection accuracy under SafeFL's five",
        _DETECTION,
        _bold(f"{detection:.4f}", detection < _DETECTION),
    )
    yield "Worst harm under the eight attacks", "half the best rival's", _beside_rivals(bench)
    yield _one("The server's time, % of the rest", calm.server_share, _SERVER_SHARE)


def _beside_rivals(bench: Bench) -> str:
    rivals = rivals_harms(bench)
    best = best_of(rivals)
    own, least = worst_of(own_harms(bench)), worst_of(rivals[best])
    bound = "" if is_complete(rivals[best]) else "at least "
    return f"{marked(own, least / 2)} (`{best}`: {bound}{marked(least)})"


def _one(label: str, value: float, most: float) -> tuple[str, float, str]:
    return label, most, marked(value, most)


def _all(label: str, values: list[float], most: float) -> tuple[str, float, str]:
    met = sum(round(value, 1) <= most for value in values)
    return f"{label}: aims met; worst", most, f"{met} of {len(values)}; {marked(max(values), most)}"


def _bold(text: str, missed: bool) -> str:
    return f"**{text}**" if missed else text
