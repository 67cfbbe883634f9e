"""Sieve beside its rivals, at a profile's first seed. A defense's harms are kept by attack."""

from collections.abc import Mapping, Sequence

from benchmarks.sieve.harm import Bench, trial
from benchmarks.sieve.plan import EIGHT, RIVALS, THREATS

Harms = dict[str, float]

_BEATEN = 25  # points of harm, past which it no longer matters which rival is best


def own_harms(bench: Bench) -> Harms:
    return _harms(bench, {"sieve": ""}, [*bench.profile.contests, *EIGHT])["sieve"]


def rivals_harms(bench: Bench) -> dict[str, Harms]:
    """All meet the profile's contests. Then whichever is best meets all eight attacks.

    More attacks can only raise a rival's worst harm, so the others cannot overtake it.
    """
    harms = _harms(bench, RIVALS, bench.profile.contests)
    while not is_complete(harms[best := best_of(harms)]) and worst_of(harms[best]) <= _BEATEN:
        harms[best] |= _harms(bench, {best: RIVALS[best]}, EIGHT)[best]
    return harms


def best_of(harms: Mapping[str, Harms]) -> str:
    return min(harms, key=lambda rival: worst_of(harms[rival]))


def worst_of(harms: Harms) -> float:
    return max(harm for attack, harm in harms.items() if attack in EIGHT)


def is_complete(harms: Harms) -> bool:
    return harms.keys() >= set(EIGHT)


def _harms(bench: Bench, defenses: Mapping[str, str], attacks: Sequence[str]) -> dict[str, Harms]:
    trials = [trial(THREATS[name], *defense) for defense in defenses.items() for name in attacks]
    found = iter(bench.measure(trials, one_seed=True))
    return {defense: {name: next(found).worst for name in attacks} for defense in defenses}
