"""What the two adapters have in common: the course of a round around the guard."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from strategies.defense import Defense
from strategies.flower.check import caller_problems, refuse
from strategies.flower.quorum import Quorum
from strategies.flower.resumption import Resumption
from strategies.guard import Guard
from strategies.log import logger
from strategies.operations.findings import OUTCOMES, Finding
from strategies.replies.averaging import Averaging
from strategies.replies.reply import Reply, Share
from strategies.round import Verdict


class Wrapper[Inner]:
    """A strategy behind a guard. Attributes that it lacks are read from the strategy."""

    def __init__(
        self, strategy: Inner, guard: Guard, quorum: Quorum, resumption: Resumption | None
    ) -> None:
        self.strategy = strategy
        self.guard, self._quorum, self._resumption = guard, quorum, resumption
        self._asked: set[int] = set()
        self._cohorts: set[int] = set()

    @property
    def defense(self) -> Defense:
        return self.guard.defense

    @property
    def last_verdicts(self) -> list[Verdict]:
        """One verdict for each training reply of the last round, by node id."""
        return _verdicts(self.last_findings)

    @property
    def last_evaluation_verdicts(self) -> list[Verdict]:
        return _verdicts(self.guard.reporter.findings["evaluate"])

    @property
    def last_findings(self) -> list[Finding]:
        """The last training round as the audit log has it, absent nodes included."""
        return list(self.guard.reporter.findings["train"])

    @property
    def resumed_after(self) -> int:
        """The last round in the checkpoint that this strategy started from, or 0."""
        return self._resumption.done if self._resumption else 0

    def __getattr__(self, name: str) -> Any:
        if name == "strategy":  # not yet set while a copy is being made
            raise AttributeError(name)
        return getattr(self.strategy, name)

    def __repr__(self) -> str:
        return f"defend({self.strategy!r}, {self.defense!r})"

    def _played(self, number: int) -> bool:
        return 0 < number <= self.resumed_after

    def _current(self, given: Mapping[str, bytes]) -> Mapping[str, bytes]:
        """The global model: what Flower's loop holds, unless a checkpoint is ahead of it."""
        return self._resumption.model_for(given) if self._resumption else given

    def _begin_training(self, number: int, given: Mapping[str, bytes]) -> Mapping[str, bytes]:
        refuse(caller_problems())
        self.guard.broadcast(self._current(given))
        if not self._played(number):
            self.guard.prepare(number)
        return self.guard.sent.encoded

    def _review_cohort(self, number: int) -> None:
        """Flower tells nobody the cohort's size beforehand, so this is the first chance."""
        if self._asked and len(self._asked) not in self._cohorts:
            self._cohorts.add(len(self._asked))
            for fault in self.defense.cohort_faults(len(self._asked)):
                logger.warning("Round %d: %s %s", number, *fault)

    def _unheard(self, replies: Collection[Reply]) -> list[Reply]:
        """Stand-ins for the nodes that were asked and kept silent, or were not there to ask."""
        heard = {reply.node_id for reply in replies}
        reasons = dict.fromkeys(self._quorum.missing, "not connected") | dict.fromkeys(
            self._asked, "no reply in time"
        )
        return [
            Reply(node_id, absence=reason, replied=False)
            for node_id, reason in reasons.items()
            if node_id not in heard
        ]

    def _screen_training(
        self, number: int, replies: Collection[Reply], averaging: Averaging | None
    ) -> list[Share]:
        quorum = self._quorum.answers_needed(len(self._asked))
        everyone = [*replies, *self._unheard(replies)]
        return self.guard.screen_training(number, everyone, quorum, averaging)

    def _screen_evaluation(self, number: int, replies: Collection[Reply]) -> list[Share]:
        unheard = self._unheard(replies) if self._asked else []
        return self.guard.screen_evaluation(number, [*replies, *unheard])

    def _end_training(
        self, number: int, aggregated: Mapping[str, bytes] | None
    ) -> Mapping[str, bytes]:
        """Never None: a run in which no round aggregates would end without a model."""
        model = self.guard.restore(aggregated)
        if self._resumption:
            self._resumption.save(number, model)
        return model

    def _counts(self) -> dict[str, int]:
        counts = Counter(each.decision for each in self.last_findings)
        return {f"fedsieve-{outcome}": counts[outcome] for outcome in OUTCOMES}


def _verdicts(findings: list[Finding]) -> list[Verdict]:
    return [
        Verdict(each.node_id, each.counts, each.evidence.get("score"), each.reason)
        for each in findings
        if each.replied
    ]
