"""The run's defense, and the oracle that only a simulation can have."""

from collections.abc import Callable
from math import ceil

from pydantic import Field

from attacks.adversary import Adversary
from run_config import RunConfig, SettingsError, explained, unknown
from strategies.catalogue import DEFENSES, make_defense
from strategies.defense import Defense, Filter
from strategies.round import Decision, Round, Verdict

DEFENSE_NAMES = [*DEFENSES, "oracle"]


class Oracle(Filter):
    """Drops the true attackers: the yardstick for defenses that have to find them."""

    name = "oracle"
    caps_claims = False

    attackers: Callable[[int], set[int]] = Field(exclude=True, repr=False)

    def decide(self, round: Round) -> Decision:
        guilty = self.attackers(round.number)
        verdicts = [
            Verdict(
                node_id, node_id not in guilty, None, "attacker" if node_id in guilty else "honest"
            )
            for node_id in round.node_ids
        ]
        return self.aggregate(round, verdicts)


def defense_for(config: RunConfig, adversary: Adversary) -> Defense:
    if config.defense not in DEFENSE_NAMES:
        raise unknown("defense", config.defense, DEFENSE_NAMES)
    with explained():
        if config.defense == "oracle":
            return Oracle(attackers=adversary.attackers, **config.defense_options)
        defense = make_defense(config.defense, _assumptions(config) | config.defense_options)
    if faults := [" ".join(fault) for fault in defense.cohort_faults(config.clients_per_round)]:
        raise SettingsError("\n".join(faults))
    strangers = set(getattr(defense, "trusted", ())) - set(range(config.clients))
    if strangers:
        raise SettingsError(
            f"trusted names {sorted(strangers)}, but clients are "
            f"numbered 0 to {config.clients - 1}."
        )
    return defense


def _assumptions(config: RunConfig) -> dict[str, float]:
    """As in both papers, the baselines that need the attackers' share are told it."""
    if config.defense in ("krum", "multi-krum"):
        expected = ceil(config.malicious * config.clients_per_round - 1e-9)
        return {"num_malicious": min(expected, config.malicious_clients)}
    if config.defense == "trimmed-mean":
        return {"fraction": min(config.malicious, 0.499)}  # at half, it is the median
    return {}
