"""Measures a round's updates, and learns from the ordinary ones what is usual."""

import torch
from torch import Tensor

from strategies.parts.geometry import norms
from strategies.round import Round
from strategies.sieve import geometry, kinship
from strategies.sieve.calibration import Cohort, deviations
from strategies.sieve.fingerprints import fingerprints, learn_covariances
from strategies.sieve.kinds import COLUMN, FLOORS, KINDS, Name, columns
from strategies.sieve.sketches import sketch

_COSINE_DRIFT = 0.25  # how far the usual cosine of a sample may lie from the federation's
_MOST_ALLOWANCE = 0.7  # as a log: a large site's usual length is at most twice the others'


class Evidence:
    """`deviations` is [n, kinds], and `usual_lengths` is what is expected of each client."""

    def __init__(self, round: Round, cohort: Cohort, state: dict[str, Tensor]) -> None:
        self._round, self._state, first = round, state, "centre" not in state
        self.lengths = lengths = norms(round.updates)
        self._sketches = sketch(round, cohort.peers, state)
        self._prints = fingerprints(self._sketches.layers, state, round.seed)
        self._cosines = kinship.usual_cosines(self._prints, cohort.peers)
        if cohort.sampled and (known := state.get("cosine")) is not None:
            self._cosines = self._cosines.clamp(known - _COSINE_DRIFT, known + _COSINE_DRIFT)
        allowance = geometry.size_allowance(round, state)
        logs = lengths.clamp_min(1e-30).log() - allowance
        measured: dict[Name, Tensor | None] = {
            "length": logs,
            "idleness": -logs,
            "contradiction": geometry.contradiction(round),
            "opposition": geometry.opposition(round, lengths, cohort.peers),
            "concentration": self._sketches.concentration,
            "likeness": kinship.likeness(self._prints, self._cosines),
            "echo": kinship.echo(round.node_ids, self._prints, state),
        }
        self.missing = [
            name for name, values in measured.items() if values is None and name != "echo"
        ]
        table = torch.full((len(round), len(KINDS)), torch.nan, dtype=torch.float64)
        for name, values in measured.items():
            if values is not None:
                table[:, COLUMN[name]] = values

        floors = FLOORS.clamp_min(len(round.model) ** -0.5)  # few parameters give large cosines
        self.deviations = deviations(table, floors, cohort, state)
        usual = usual_length(state)
        # The harm in these two grows with the length.
        relative = (lengths / usual / allowance.exp()).clamp(1, 20)
        self.deviations[:, columns("contradiction", "opposition")] *= relative[:, None]
        if first and lengths.any():
            # With no earlier round to go by, the majority of a sample could set any length.
            usual = usual.minimum(norms(round.model).maximum(4 * lengths[lengths > 0].min()))
            state["centre"][COLUMN["length"]] = usual.log()
        self.usual_lengths = usual * allowance.clamp(0, _MOST_ALLOWANCE).exp()

    def learn(self, accepted: Tensor, ordinary: Tensor) -> None:
        round, state = self._round, self._state
        kinship.remember(round.node_ids, self._prints, state)
        learn_covariances(self._sketches.layers, ordinary, state)
        if accepted.any():
            geometry.learn_trend(self.lengths[accepted], round.weights[accepted], state)
            typical = self._cosines[accepted].median()
            state["cosine"] = typical.lerp(state.get("cosine", typical), 0.5)


def usual_length(state: dict[str, Tensor]) -> Tensor:
    return state["centre"][COLUMN["length"]].exp()
