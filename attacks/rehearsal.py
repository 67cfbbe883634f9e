"""Tries the colluders' replies on a copy of the run's defense."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property

import torch
from torch import Tensor

from attacks.submissions import Submission, Submissions
from attacks.view import Buffers, Outcome
from run_config import RunError, random_stream
from strategies.defense import Defense
from strategies.guard import Guard
from strategies.replies.buffers import buffer_faults
from strategies.round import Decision, Round
from workloads.process import streams_kept


class Rehearsal:
    """Serves one team in one round. It guesses the updates of the clients that are `hidden`."""

    def __init__(
        self,
        guard: Guard,
        number: int,
        submissions: Submissions,
        colluders: Sequence[int],
        hidden: Sequence[int],
    ) -> None:
        self._guard, self._number, self._submissions = guard, number, submissions
        self._colluders, self._hidden = colluders, hidden
        self._defense = guard.defense

    def __call__(self, updates: Tensor, buffers: Sequence[Buffers] | None = None) -> Outcome:
        submissions, sent = self._submissions, self._guard.sent
        rows = updates.expand(len(self._colluders), -1)
        crafted = {
            client: submissions.altered(client, row, buffers[i] if buffers else {})
            for i, (client, row) in enumerate(zip(self._colluders, rows, strict=True))
        }
        sound = [each for _, each in sorted((self._others | crafted).items()) if each is not None]
        faulty = dict(buffer_faults([each.arrays for each in sound], sent.arrays, sent.layout))
        valid = dict(each for position, each in enumerate(sound) if position not in faulty)

        accepted, update = set(), torch.zeros_like(submissions.start)
        if valid:
            round = self._guard.round_of(self._number, valid)
            decision = self._decide(round)
            if accepted := {each.node_id for each in decision.verdicts if each.accepted}:
                update = submissions.vector(sent.layout.unflatten(decision.combined(round)))
        return Outcome(torch.tensor([client in accepted for client in self._colluders]), update)

    @cached_property
    def _others(self) -> dict[int, Submission | None]:
        """A guess is drawn around the team's own updates, whose mean is itself uncertain."""
        submissions, own = self._submissions, self._submissions.updates(self._colluders)
        deviation, mean = torch.std_mean(own, dim=0, correction=min(1, len(own) - 1))
        stream = random_stream(self._guard.seed, "guesses", self._number)

        def spread() -> Tensor:
            return deviation * torch.from_numpy(stream.standard_normal(len(mean), "float32"))

        centre = mean + spread() / len(own) ** 0.5
        buffers = submissions.buffers(self._colluders)
        return {
            **submissions.sound,
            **{
                client: submissions.altered(client, centre + spread(), buffers[i % len(buffers)])
                for i, client in enumerate(self._hidden)
            },
        }

    def _decide(self, round: Round) -> Decision:
        trial, decision = _decided(self._defense, round)
        # A defense that drops part of its state has done work that it does once, as when SafeFL
        # trades its trajectory for synthetic data. If it has come to rest, keep that work.
        if self._defense is self._guard.defense and _keys(self._defense) - _keys(trial):
            again, repeated = _decided(trial, round)
            if repeated.verdicts == decision.verdicts and _same(
                again.state_dict(), trial.state_dict()
            ):
                self._defense = trial
        return decision


def _decided(defense: Defense, round: Round) -> tuple[Defense, Decision]:
    try:
        trial = copy.deepcopy(defense)
    except (TypeError, RuntimeError) as error:
        raise RunError(
            f"The attack needs a copy of the defense, but copy.deepcopy fails: {error}. Keep "
            "files, locks and tensors with gradients out of the defense's attributes."
        ) from error
    with streams_kept(round.network.device if round.network else None):
        return trial, trial.decide(round)


def _keys(defense: Defense) -> set[str]:
    return set(defense.state_dict())


def _same(first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> bool:
    return first.keys() == second.keys() and all(first[key].equal(second[key]) for key in first)
