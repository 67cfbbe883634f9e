"""Measures a round's updates, and learns from the ordinary ones what is usual."""

import torch
from torch import Tensor

from strategies.parts.geometry import norms
from strategies.round import Round
from strategies.sieve import geometry, kinship, lengths
from strategies.sieve.calibration import Cohort, deviations, leniency
from strategies.sieve.champions import champions
from strategies.sieve.fingerprints import fingerprints, learn_covariances
from strategies.sieve.kinds import CEILINGS, COLUMN, FLOORS, KINDS, Name, columns
from strategies.sieve.sketches import plain_cosines, sketch

_MOST_ALLOWANCE = 0.7  # as a log: a large site's usual length is at most twice the others'
_BY_LENGTH: dict[Name, int] = {"contradiction": 3, "opposition": 8}  # the most that it multiplies
_BY_DIRECTION = [column for name, column in COLUMN.items() if name not in ("length", "idleness")]
_EXCUSED = columns("contradiction", "opposition", "likeness", "echo")  # in a champion


class Evidence:
    """`deviations` is [n, kinds], and `usual_lengths` is what is expected of each client."""

    def __init__(self, round: Round, cohort: Cohort, state: dict[str, Tensor]) -> None:
        self._round, self._state = round, state
        self.lengths = norms(round.updates)
        self._sketches = sketch(round, cohort.peers, state)
        self._prints = fingerprints(self._sketches.layers, state, round.seed)
        kinship.remember(round.node_ids, self._prints, state)
        cosines = {"copying": plain_cosines(round), "likeness": self._prints @ self._prints.T}
        self._pairs = {
            name: kinship.Pairs(each, cohort, state.get(f"usual.{name}"))
            for name, each in cosines.items()
        }

        excused, self.holders = champions(round, state)
        by_size = lengths.size_allowance(round, state)
        by_class = lengths.champion_allowance(excused, self.holders, cohort, state)
        table = self._measure(cohort, by_size + by_class)
        floors = FLOORS.clamp_min(len(round.model) ** -0.5)  # few parameters give large cosines
        unsure = cohort.sampled or "centre" not in state
        ceilings = CEILINGS.maximum(floors) if unsure else torch.full_like(floors, torch.inf)
        self.deviations = found = deviations(table, floors, ceilings, cohort, state)
        found[:, _BY_DIRECTION] /= leniency(cohort)
        found[:, COLUMN["idleness"]] = -found[:, COLUMN["length"]]
        relative = self.lengths / lengths.usual_length(state) / by_size.exp()
        for name, most in _BY_LENGTH.items():  # their harm grows with the length
            found[:, COLUMN[name]] *= relative.clamp(1, most)
        found[:, _EXCUSED] *= ~excused[:, None]
        found[:, COLUMN["concentration"]] *= ~self.holders

        allowance = by_size.clamp(0, _MOST_ALLOWANCE) + by_class
        self.usual_lengths = lengths.trusted_length(round, self.lengths, state) * allowance.exp()

    def learn(self, accepted: Tensor, ordinary: Tensor) -> None:
        round, state = self._round, self._state
        learn_covariances(self._sketches.layers, ordinary, state)
        if accepted.any():
            lengths.learn_trend(self.lengths[accepted], round.weights[accepted], state)
            for name, pairs in self._pairs.items():
                typical = pairs.usual[accepted].median()
                state[f"usual.{name}"] = typical.lerp(state.get(f"usual.{name}", typical), 0.5)

    def _measure(self, cohort: Cohort, allowance: Tensor) -> Tensor:
        """[n, kinds], with NaN where a kind has no value."""
        round = self._round
        contradiction = geometry.contradiction(round)
        self.missing = ["contradiction"] if contradiction is None else []
        measured: dict[Name, Tensor | None] = {
            "length": self.lengths.clamp_min(1e-30).log() - allowance,
            "contradiction": contradiction,
            "opposition": geometry.opposition(round, self.lengths, cohort.peers),
            "concentration": self._sketches.concentration,
            "copying": self._pairs["copying"].closeness(),
            "likeness": self._pairs["likeness"].closeness(),
            "echo": kinship.echo(round.node_ids, self._prints, self._state),
        }
        table = torch.full((len(round), len(KINDS)), torch.nan, dtype=torch.float64)
        for name, values in measured.items():
            if values is not None:
                table[:, COLUMN[name]] = values
        return table
