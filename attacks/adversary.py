"""Who attacks, with which attack, and when."""

from typing import NamedTuple

from attacks.attack import Attack, Turn
from attacks.backdoors import DBA, Scaling
from attacks.untargeted import Lie, SignFlip, Trim
from run_config import RunConfig, SettingsError, explained, lookup, random_stream, unknown
from strategies.options import by_name
from workloads.datasets import Dataset, Samples

ATTACKS: dict[str, type[Attack]] = by_name(Trim, Scaling, DBA, Lie, SignFlip)


class Team(NamedTuple):
    attack: Attack
    members: list[int]


class Adversary:
    """Follows from the config alone, so that the server and every client agree on it."""

    def __init__(self, config: RunConfig) -> None:
        self._config = config
        attacks = _attacks(config)
        if config.malicious and config.num_attackers < len(attacks):
            raise SettingsError(
                f"{config.attack} needs {len(attacks)} or more attackers, but "
                f"malicious={config.malicious} of {config.clients} clients gives "
                f"{config.num_attackers}. Raise either."
            )
        drawn = random_stream(config.seed, "attackers").permutation(config.clients)
        attackers = drawn[: config.num_attackers].tolist()
        self.teams = [
            Team(attack, sorted(attackers[i :: len(attacks)])) for i, attack in enumerate(attacks)
        ]
        self._team_of = {member: team for team in self.teams for member in team.members}

    def attackers(self, round: int) -> set[int]:
        """The clients that attack in this round, if they are sampled."""
        config = self._config
        last = config.attack_stop or config.rounds
        due = round in range(config.attack_start, last + 1, config.attack_every)
        return self.members if due else set()

    @property
    def members(self) -> set[int]:
        """The clients that attack in some round."""
        return set(self._team_of)

    def backdoor_tests(self, dataset: Dataset) -> dict[str, Samples]:
        """For each backdoor, the test inputs under its present trigger, with the wanted label."""
        tests = {attack.name: attack.backdoor_test(dataset) for attack, _ in self.teams}
        return {name: test for name, test in tests.items() if test is not None}

    def turn(self, client: int, round: int, dataset: Dataset) -> tuple[Attack, Turn] | None:
        """What this client does in this round, unless it is honest."""
        if client not in self.attackers(round):
            return None
        attack, members = self._team_of[client]
        random = random_stream(self._config.seed, "attack", round, client)
        return attack, Turn(
            members.index(client), len(members), self._config.clients_per_round, dataset, random
        )


def _attacks(config: RunConfig) -> list[Attack]:
    if config.attack == "none":
        return []
    if "," in config.attack:
        raise SettingsError(f"Join attacks with +, as in {config.attack.replace(',', '+')}.")
    kinds = [lookup("attack", name.strip(), ATTACKS) for name in config.attack.split("+")]
    sections = {kind.name.replace("-", "_"): kind for kind in kinds}
    if len(sections) < len(kinds):
        raise SettingsError(f"{config.attack} names one attack twice. Name each once.")
    shared = {"strength": config.attack_strength} if config.attack_strength else {}
    shared |= config.attack_options
    fields = sorted({field for kind in kinds for field in kind.model_fields})
    for key, value in shared.items():
        if key not in (sections if isinstance(value, dict) else fields):
            raise unknown(f"option of {config.attack}", key, fields)
    with explained():
        return [
            kind(
                **{key: shared[key] for key in kind.model_fields if key in shared}
                | config.attack_options.get(section, {})
            )
            for section, kind in sections.items()
        ]
