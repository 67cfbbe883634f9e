"""One round's way from replies to the inner strategy and back, shared by both Flower APIs."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from torch import nn

from strategies.defense import Defense
from strategies.log import logger
from strategies.network import Network
from strategies.operations.evidence import findings_on
from strategies.operations.findings import Finding
from strategies.operations.reporter import Reporter
from strategies.operations.sites import Sites
from strategies.replies.averaging import Averaging
from strategies.replies.broadcast import Broadcast
from strategies.replies.handover import Handover
from strategies.replies.intake import Intake
from strategies.replies.layout import Arrays
from strategies.replies.reply import Reply, Share
from strategies.replies.shares import as_sent, share_of
from strategies.round import Decision, Round, cap_claims
from strategies.soundness import require_sound
from strategies.updates import Differences, Updates


class Cost(NamedTuple):
    """What the defense alone cost the server in one round."""

    seconds: float
    stored_bytes: int


@dataclass(kw_only=True)
class Guard:
    """Call `broadcast`, then `screen_training`, then `restore` on the inner strategy's result."""

    defense: Defense
    sites: Sites
    reporter: Reporter
    model: nn.Module | None
    network: Network | None
    buffers: Collection[str | int] | None
    sizes: Mapping[int, float]
    seed: int = field(repr=False)
    watch: bool
    max_reply_bytes: int | None

    overflowed: bool = False  # whether an aggregate has ever been dropped for it

    _sent: Broadcast | None = None
    _unchanged: Mapping[str, bytes] = field(default_factory=dict)
    _seconds: float = 0
    _handover: Handover | None = None

    @cached_property
    def intake(self) -> Intake:
        return Intake(self.sites, self.sizes, self.defense.caps_claims, self.max_reply_bytes)

    @property
    def sent(self) -> Broadcast:
        if self._sent is None:
            raise RuntimeError(
                "The global model is unknown: call configure_train or configure_fit on the "
                "defended strategy before aggregating, as Flower does."
            )
        return self._sent

    @property
    def cost(self) -> Cost:
        return Cost(self._seconds, self.defense.stored_bytes())

    def broadcast(self, encoded: Mapping[str, bytes]) -> None:
        """Note the global model that this round's replies are compared with."""
        self.sites.refresh()
        self._seconds = 0
        # A watched strategy widens dtypes, while clients keep replying in the model's own.
        like = self._sent if self.watch else None
        self._sent = Broadcast.of(encoded, self.model, self.buffers, like)
        self._unchanged = self._sent.encoded

    def prepare(self, number: int) -> None:
        """Let the defense change the model that goes out."""
        if self.defense.alters_broadcast():
            with self._timed():
                parameters = self.defense.before_broadcast(self.round_of(number, {}))
                self._sent = self.sent.holding(parameters)

    def screen_training(
        self,
        number: int,
        replies: Collection[Reply],
        quorum: int,
        averaging: Averaging | None = None,
    ) -> list[Share]:
        """Validate and judge the replies; return what the inner strategy should aggregate.

        With `averaging`, it is known to be FedAvg. It then gets no arrays, and `restore` averages.
        """
        valid, candidates, findings = self.intake.sort("train", replies, self.sent)
        self._handover = None
        if (answers := sum(not reply.absence for reply in replies)) < quorum:
            reason = f"the round is skipped: {answers} nodes answered, and it takes {quorum}"
            findings += [Finding(reply.node_id, "skipped", reason) for reply in candidates]
        elif candidates:
            decision, judged = self._judge(number, candidates)
            findings += judged
            if decision.accepted_rows and not self.watch:
                self._handover = Handover(candidates, decision, self.sent, averaging)
        self.reporter.report(number, "train", findings)
        if self.watch:
            return as_sent(valid, self.sent)
        return self._handover.shares() if self._handover else []

    def restore(self, aggregated: Mapping[str, bytes] | None) -> Mapping[str, bytes]:
        """The next global model, from the inner strategy's result."""
        handover, self._handover = self._handover, None
        if handover is None:
            return aggregated or self._unchanged
        try:
            return handover.next_model(aggregated) or self._unchanged
        except OverflowError:
            logger.warning(
                "The inner strategy's result is not finite, so the model stays as it was."
            )
            self.overflowed = True
            return self._unchanged

    def screen_evaluation(self, number: int, replies: Iterable[Reply]) -> list[Share]:
        valid, kept, findings = self.intake.sort("evaluate", replies, self._sent)
        findings += [Finding(reply.node_id, "accepted", "valid") for reply in kept]
        if findings:
            self.reporter.report(number, "evaluate", findings)
        if self.watch:
            return as_sent(valid, None)
        weights = cap_claims(*self.intake.sizes_of(kept)).tolist() if kept else []
        return [share_of(reply, weight, None) for reply, weight in zip(kept, weights, strict=True)]

    def round_of(self, number: int, valid: Mapping[Reply, Arrays]) -> Round:
        """What the defense would see of these replies, in their order."""
        layout, model = self.sent.layout, self.sent.parameters
        sizes, claimed = self.intake.sizes_of(valid)
        return Round(
            number=number,
            node_ids=tuple(reply.node_id for reply in valid),
            model=model,
            updates=Updates(Differences(list(map(layout.layers, valid.values())), model.numpy())),
            sizes=sizes,
            claimed=claimed,
            buffers=layout.named_buffers(self.sent.arrays),
            client_buffers=tuple(map(layout.named_buffers, valid.values())),
            admitted=frozenset(
                node for node, action in self.sites.overrides.items() if action == "admit"
            ),
            network=self.network and self.network.taking(layout.named_shapes()),
            seed=self.seed,
            shapes=layout.named_shapes(),
        )

    def _judge(self, number: int, valid: Mapping[Reply, Arrays]) -> tuple[Decision, list[Finding]]:
        """The round, with any copy of the updates, does not outlive this call."""
        with self._timed():
            round = self.round_of(number, valid)
            decision = self.defense.decide(round)
        require_sound(decision, round, self.defense)
        return decision, list(findings_on(round, decision))

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds += time.perf_counter() - started
