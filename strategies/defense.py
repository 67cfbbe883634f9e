"""The contract of a defense, and the composition of a filter with a rule."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import torch
from pydantic import BeforeValidator, PrivateAttr, SerializeAsAny
from torch import Tensor

from strategies.network import Network
from strategies.options import Options, choose
from strategies.round import Decision, Round, Verdict


class Defense(Options):
    """Decides which updates of a round count, and how much."""

    detects: ClassVar[bool] = False  # tells clients apart, so detection rates apply
    runs_model: ClassVar[bool] = False
    caps_claims: ClassVar[bool] = True

    _state: dict[str, Tensor] = PrivateAttr(default_factory=dict)

    @abstractmethod
    def decide(self, round: Round) -> Decision: ...

    def cohort_faults(self, clients: int) -> Iterator[tuple[str, str]]:
        """Each reason why rounds of this many clients cannot work, with its remedy."""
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

    def _parts(self) -> dict[str, "Defense"]:
        return {field: value for field, value in self if isinstance(value, Defense)}


class Mean(Defense):
    """FedAvg (McMahan et al., 2017): the mean by sample count, or the plain mean."""

    name = "fedavg"
    caps_claims = False

    weighted: bool = True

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

    def aggregate(self, round: Round, verdicts: list[Verdict]) -> Decision:
        verdicts = [_admit(each) if each.node_id in round.admitted else each for each in verdicts]
        kept = [row for row, verdict in enumerate(verdicts) if verdict.accepted]
        if not kept:
            return Decision(verdicts, torch.empty(0))
        decision = self.rule.decide(round.subset(kept))
        overruled = {each.node_id: each for each in decision.verdicts if not each.accepted}
        return replace(decision, verdicts=[overruled.get(each.node_id, each) for each in verdicts])


def _admit(verdict: Verdict) -> Verdict:
    if verdict.accepted:
        return verdict
    return verdict._replace(
        accepted=True, reason=f"admitted by the operator, although {verdict.reason}"
    )
