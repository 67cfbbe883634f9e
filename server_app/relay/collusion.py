"""Tells colluders what they may know of a round."""

from collections.abc import Iterable, Mapping
from typing import cast

from flwr.app import Message, MetricRecord
from flwr.serverapp import Grid
from torch import nn

from attacks.adversary import Adversary, Team
from attacks.attack import Collusion
from attacks.coordinates import Coordinates
from attacks.rehearsal import Rehearsal
from attacks.submissions import Submissions
from attacks.view import View
from server_app.relay.messages import Relay, by_client, record_in, round_of, warn, with_tensors
from strategies.guard import Guard


class CollusionRelay(Relay):
    """Briefs the colluders once all have trained, and puts their answers in their replies."""

    def __init__(
        self, grid: Grid, adversary: Adversary, model: nn.Module, guard: Guard, full_knowledge: bool
    ) -> None:
        super().__init__(grid, adversary)
        self._coordinates, self._guard = Coordinates(model), guard
        self._full_knowledge = full_knowledge
        self._teams = [team for team in adversary.teams if isinstance(team.attack, Collusion)]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        instructions = list(messages)
        replies = by_client(self._grid.send_and_receive(instructions, timeout=timeout))
        if replies and self._adversary.attackers(round_of(instructions[0])) & replies.keys():
            self._collude(instructions[0], replies, timeout)
        return list(replies.values())

    def _collude(
        self, instruction: Message, replies: Mapping[int, Message], timeout: float | None
    ) -> None:
        submissions = Submissions(self._guard.sent, self._coordinates)
        for client, reply in replies.items():
            submissions.add(client, _weight(reply), _encoded(reply))
        # All teams see the first replies, but each rehearses with the earlier teams' final ones.
        views = [self._view(team, round_of(instruction), submissions) for team in self._teams]
        for team, view in zip(self._teams, views, strict=True):
            if view is None:
                continue
            colluders = [each for each in team.members if each in submissions.sound]
            told = cast(Collusion, team.attack).observe(view)
            told = told if isinstance(told, list) else [told] * len(colluders)
            briefings = [
                Message(with_tensors(instruction.content, intelligence=each), client, "train.craft")
                for client, each in zip(colluders, told, strict=True)
            ]
            answers = by_client(self._grid.send_and_receive(briefings, timeout=timeout))
            for client in colluders:
                first, answer = replies[client], answers.get(client)
                crafted = _encoded(answer)
                if crafted and submissions.add(client, _weight(first), _encoded(first) | crafted):
                    first.content.array_records["arrays"].update(record_in(answer, "arrays") or {})
                else:
                    warn(client, answer, "its first update stands")

    def _view(self, team: Team, round: int, submissions: Submissions) -> View | None:
        present = submissions.sound.keys()
        attackers = self._adversary.attackers(round) & present
        if not (own := sorted(attackers.intersection(team.members))):
            return None
        honest = sorted(present - attackers)
        full = self._full_knowledge and bool(honest)
        colluders = attackers & {member for each in self._teams for member in each.members}
        visible = honest if full else sorted(colluders)
        return View(
            round=round,
            model=submissions.start,
            visible=submissions.updates(visible),
            own=submissions.updates(own),
            visible_buffers=submissions.buffers(visible),
            own_buffers=submissions.buffers(own),
            clients=len(present),
            attackers=len(attackers),
            full_knowledge=full,
            memory=self._adversary.memories[team.name],
            rehearse=Rehearsal(self._guard, round, submissions, own, [] if full else honest),
        )


def _encoded(reply: Message | None) -> dict[str, bytes]:
    return {name: array.data for name, array in (record_in(reply, "arrays") or {}).items()}


def _weight(reply: Message) -> object:
    metrics = reply.content.get("metrics") if reply.has_content() else None
    return metrics.get("num-examples") if isinstance(metrics, MetricRecord) else None
