"""The contract of a defense, and the composition of a filter with a rule."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import torch
from pydantic import BeforeValidator, PrivateAttr, SerializeAsAny
from torch import Tensor

from strategies.log import logger
from strategies.network import Network
from strategies.options import Options, choose
from strategies.round import Decision, Round, Verdict


class Defense(Options):
    """Decides which updates of a round count, and how much.

    Its fields are its options. All that it carries between rounds lies in `_state`, as tensors.
    """

    detects: ClassVar[bool] = False  # tells clients apart, so detection rates apply
    runs_model: ClassVar[bool] = False
    caps_claims: ClassVar[bool] = True
    min_clients: ClassVar[int] = 1

    _state: dict[str, Tensor] = PrivateAttr(default_factory=dict)

    @abstractmethod
    def decide(self, round: Round) -> Decision: ...

    def before_broadcast(self, round: Round) -> Tensor:
        """The parameters to send out in place of `round.model`. The round has no replies yet."""
        for part in self._parts().values():
            round = replace(round, model=part.before_broadcast(round))
        return round.model

    def alters_broadcast(self) -> bool:
        own = type(self).before_broadcast is not Defense.before_broadcast
        return own or any(part.alters_broadcast() for part in self._parts().values())

    def cohort_faults(self, clients: int) -> Iterator[tuple[str, str]]:
        """Each reason why rounds of this many clients cannot work, with its remedy."""
        if clients < self.min_clients:
            yield f"{self._too_few(clients)}.", "Add clients, or use 'norm-clip'."
        for part in self._parts().values():
            yield from part.cohort_faults(clients)

    def rehearse(self, network: Network) -> None:
        """Raise ValueError now for what would fail on this model in a later round."""
        for part in self._parts().values():
            part.rehearse(network)

    def needs_model(self) -> bool:
        return self.runs_model or any(part.needs_model() for part in self._parts().values())

    def synthetic_inputs(self, network: Network) -> Tensor | None:
        """What this defense has made up to test clients on, for a report to picture."""
        return None

    def state_faults(self) -> Iterator[str]:
        """Each reason why a checkpoint could not hold `_state`."""
        for key, value in self._state.items():
            if not isinstance(key, str) or "/" in key:
                yield f"_state's keys must be strings with no /, like str(node_id), not {key!r}"
            elif not isinstance(value, Tensor):
                kind = type(value).__name__
                yield f"_state[{key!r}] must be a tensor, not a {kind}: use torch.tensor(...)"
        for part in self._parts().values():
            yield from part.state_faults()

    def stored_bytes(self) -> int:
        own = sum(value.nbytes for value in self._state.values())
        return own + sum(part.stored_bytes() for part in self._parts().values())

    def state_dict(self) -> dict[str, Tensor]:
        """A copy of all that is carried between rounds, as plain tensors."""
        state = {key: value.to("cpu", copy=True) for key, value in self._state.items()}
        for field, part in self._parts().items():
            state |= {f"{field}/{key}": value for key, value in part.state_dict().items()}
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._state = {key: value.clone() for key, value in state.items() if "/" not in key}
        for field, part in self._parts().items():
            prefix = f"{field}/"
            part.load_state_dict(
                {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
            )

    def _too_few(self, clients: int) -> str:
        return f"{self.name} needs {self.min_clients} clients a round, and has {clients}"

    def _parts(self) -> dict[str, Defense]:
        return {field: value for field, value in self if isinstance(value, Defense)}


class Mean(Defense):
    """The mean of all valid replies."""

    name = "fedavg"
    citation = "McMahan et al., AISTATS 2017"
    caps_claims = False

    weighted: bool = True
    """Whether clients count by their number of samples."""

    def decide(self, round: Round) -> Decision:
        weights = round.weights if self.weighted else torch.ones_like(round.sizes)
        return Decision(round.same_verdict(True, "valid"), weights)


def rule_named(default: str) -> BeforeValidator:
    """Field annotation for an aggregation rule, given as an object or by name."""

    def build(given: Any) -> Defense:
        from strategies.defenses.rules import RULES  # the rules import this module

        return choose("rule", RULES, given, default)

    return BeforeValidator(build)


class Filter(Defense):
    """A defense that judges each client, then hands the accepted ones to `rule`."""

    detects = True

    rule: Annotated[SerializeAsAny[Defense], rule_named("fedavg")] = Mean()
    """The rule that aggregates the accepted updates."""

    def aggregate(
        self,
        round: Round,
        verdicts: list[Verdict],
        *,
        weights: Tensor | None = None,
        scales: Tensor | None = None,
    ) -> Decision:
        """Hand the accepted clients to the rule.

        `weights` take the place of the sizes, and `scales` multiply the updates. Both have one
        value for each client of the round.
        """
        verdicts = [_admit(each) if each.node_id in round.admitted else each for each in verdicts]
        kept = [row for row, verdict in enumerate(verdicts) if verdict.accepted]
        if not kept:
            return Decision(verdicts, torch.empty(0))
        survivors = round.subset(kept)
        updates, sizes, claimed = survivors.in_place, survivors.sizes, survivors.claimed
        if weights is not None:
            own = weights[kept].double()
            usual = own[own > 0].mean().nan_to_num(1)  # for one that only the operator admits
            sizes, claimed = torch.where(own > 0, own, usual), torch.zeros_like(claimed)
        if scales is not None:
            scales = scales[kept].double()
            updates = updates.scaled(scales)
        survivors = replace(survivors, updates=updates, sizes=sizes, claimed=claimed)

        decision = self.rule.decide(survivors)
        if scales is not None:
            further = 1 if decision.scales is None else decision.scales
            decision = replace(decision, scales=scales[decision.accepted_rows] * further)
        overruled = {each.node_id: each for each in decision.verdicts if not each.accepted}
        return replace(decision, verdicts=[overruled.get(each.node_id, each) for each in verdicts])

    def stand_down(self, round: Round) -> Decision:
        """The decision on a round below `min_clients`: nobody is waved through unjudged."""
        logger.warning("Round %d: %s.", round.number, self._too_few(len(round)))
        return self.aggregate(round, round.same_verdict(False, self._too_few(len(round))))


def _admit(verdict: Verdict) -> Verdict:
    if verdict.accepted:
        return verdict
    return verdict._replace(
        accepted=True, reason=f"admitted by the operator, although {verdict.reason}"
    )
