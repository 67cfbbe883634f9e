"""One round's way from replies to the inner strategy and back, shared by both Flower APIs."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from strategies.defense import Defense
from strategies.log import logger
from strategies.network import Network
from strategies.operations.findings import Finding, Outcome
from strategies.operations.reporter import Reporter
from strategies.operations.sites import Sites
from strategies.replies.broadcast import Broadcast
from strategies.replies.buffers import average_buffers
from strategies.replies.codec import decode, encode
from strategies.replies.layout import Arrays
from strategies.replies.reply import Reply, Share
from strategies.replies.shares import rebuild, share_of
from strategies.replies.validation import Validator
from strategies.round import Decision, Round, cap_claims
from strategies.soundness import require_sound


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
    seed: int
    watch: bool
    max_reply_bytes: int | None

    overflowed: bool = False  # whether an aggregate has ever been dropped for it

    _validators: dict[str, Validator] = field(
        default_factory=lambda: {"train": Validator(), "evaluate": Validator()}
    )
    _sent: Broadcast | None = None
    _unchanged: Mapping[str, bytes] = field(default_factory=dict)
    _noise: Tensor | None = None
    _seconds: float = 0
    _next_buffers: Arrays = field(default_factory=dict)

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

    def screen_training(self, number: int, replies: Collection[Reply], quorum: int) -> list[Share]:
        """Validate and judge the replies; return what the inner strategy should aggregate."""
        valid, findings = self._validators["train"].validate(replies, self.sent, self._limit())
        candidates = {reply: arrays for reply, arrays in valid.items() if not self._excluded(reply)}
        findings += [_exclusion(reply) for reply in valid if reply not in candidates]
        shares: list[Share] = []
        if (answers := sum(not reply.absence for reply in replies)) < quorum:
            reason = f"the round is skipped: {answers} nodes answered, and it takes {quorum}"
            findings += [Finding(reply.node_id, "skipped", reason) for reply in candidates]
        elif candidates:
            with self._timed():
                round = self.round_of(number, candidates)
                decision = self.defense.decide(round)
            require_sound(decision, round, self.defense)
            findings += _findings(round, decision)
            if not self.watch:
                shares = self._shares(candidates, decision)
        self.reporter.report(number, "train", findings)
        return _as_sent(valid, self.sent) if self.watch else shares

    def restore(self, aggregated: Mapping[str, bytes] | None) -> Mapping[str, bytes]:
        """The inner strategy's model with our buffers and the global model's dtypes."""
        if not aggregated:
            return self._unchanged
        if self.watch:
            return aggregated
        sent = self.sent
        arrays = {key: decode(aggregated[key]) for key in sent.layout.shapes}
        if self._noise is not None:
            noise = sent.layout.unflatten(self._noise)
            arrays = {key: np.asarray(array + noise[key]) for key, array in arrays.items()}
        with np.errstate(over="ignore"):
            arrays = {
                key: array.astype(sent.arrays[key].dtype, copy=False)
                for key, array in arrays.items()
            }
        if not all(np.isfinite(array).all() for array in arrays.values()):
            logger.warning(
                "The inner strategy's result is not finite, so the model stays as it was."
            )
            self.overflowed = True
            return self._unchanged
        arrays |= self._next_buffers
        return {key: encode(arrays[key]) for key in sent.arrays}

    def screen_evaluation(self, number: int, replies: Iterable[Reply]) -> list[Share]:
        valid, findings = self._validators["evaluate"].validate(replies, None, self._limit())
        kept = [reply for reply in valid if not self._excluded(reply)]
        findings += [
            _exclusion(reply)
            if self._excluded(reply)
            else Finding(reply.node_id, "accepted", "valid")
            for reply in valid
        ]
        if findings:
            self.reporter.report(number, "evaluate", findings)
        if self.watch:
            return _as_sent(valid, None)
        weights = cap_claims(*self._sizes_of(kept)).tolist() if kept else []
        return [share_of(reply, weight, None) for reply, weight in zip(kept, weights, strict=True)]

    def round_of(self, number: int, valid: Mapping[Reply, Arrays]) -> Round:
        """What the defense would see of these replies, in their order."""
        layout, model = self.sent.layout, self.sent.parameters
        sizes, claimed = self._sizes_of(valid)
        return Round(
            number=number,
            node_ids=tuple(reply.node_id for reply in valid),
            model=model,
            updates=layout.flatten(list(valid.values())).sub_(model),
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

    def memory(self) -> dict[str, Any]:
        """What a checkpoint holds besides tensors."""
        return {
            "run": self.reporter.run,
            "findings": [asdict(each) for each in self.reporter.findings["train"]],
            "forms": {phase: each.form.last for phase, each in self._validators.items()},
        }

    def recall(self, memory: Mapping[str, Any]) -> None:
        self.reporter.run = memory["run"]
        self.reporter.findings["train"] = [Finding(**each) for each in memory["findings"]]
        for phase, form in memory["forms"].items():
            self._validators[phase].form.last = tuple(form)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds += time.perf_counter() - started

    def _limit(self) -> int:
        model_bytes = sum(map(len, self._sent.encoded.values())) if self._sent else 0
        return self.max_reply_bytes or 4 * model_bytes + 2**20

    def _excluded(self, reply: Reply) -> bool:
        return self.sites.overrides.get(reply.node_id) == "exclude"

    def _sizes_of(self, replies: Collection[Reply]) -> tuple[Tensor, Tensor]:
        sizes = [self.sizes.get(reply.node_id, reply.weight) for reply in replies]
        claimed = [
            self.defense.caps_claims and reply.node_id not in self.sizes for reply in replies
        ]
        return torch.tensor(sizes, dtype=torch.float64), torch.tensor(claimed, dtype=torch.bool)

    def _shares(self, judged: Mapping[Reply, Arrays], decision: Decision) -> list[Share]:
        verdicts = zip(judged.items(), decision.verdicts, strict=True)
        accepted = {reply: arrays for (reply, arrays), verdict in verdicts if verdict.accepted}
        if not accepted:
            return []
        sent, self._noise = self.sent, decision.noise
        self._next_buffers = average_buffers(
            list(accepted.values()), decision.weights.numpy(), sent.arrays, sent.layout
        )
        for key in sent.layout.buffers:
            if (own := decision.buffers.get(sent.layout.names[key])) is not None:
                self._next_buffers[key] = own.numpy().astype(sent.arrays[key].dtype)
        return rebuild(accepted, decision, self._next_buffers, sent)


def _as_sent(valid: Iterable[Reply], sent: Broadcast | None) -> list[Share]:
    return [share_of(reply, cast(float, reply.weight), sent) for reply in valid]


def _exclusion(reply: Reply) -> Finding:
    return Finding(reply.node_id, "excluded", "excluded by the operator")


def _findings(round: Round, decision: Decision) -> Iterator[Finding]:
    norms = torch.linalg.vector_norm(round.updates, dim=1)
    usual = norms.median().item()
    shares = iter((decision.weights / decision.weights.sum()).tolist())
    for verdict, norm, size in zip(
        decision.verdicts, norms.tolist(), round.sizes.tolist(), strict=True
    ):
        evidence = {} if verdict.score is None else {"score": verdict.score}
        evidence |= {
            "norm": norm,
            "median_norm": usual,
            "samples": size,
            "share": next(shares) if verdict.accepted else 0,
        }
        outcome: Outcome = "accepted" if verdict.accepted else "rejected"
        if verdict.accepted and verdict.node_id in round.admitted:
            outcome = "admitted"
        yield Finding(verdict.node_id, outcome, verdict.reason, evidence)
