"""Measures a round's updates, and learns from the ordinary ones what is usual."""

import torch
from torch import Tensor

from strategies.parts.geometry import norms
from strategies.round import Round
from strategies.sieve import lengths
from strategies.sieve.calibration import Cohort, deviations, leniency, reversal
from strategies.sieve.champions import Champions, champions
from strategies.sieve.contradiction import contradiction, tells_classes
from strategies.sieve.fingerprints import fingerprints, learn_covariances
from strategies.sieve.kinds import CEILINGS, COLUMN, FLOORS, KINDS, REVERSED, Name, columns
from strategies.sieve.kinship import echo, kinship, remember
from strategies.sieve.sketches import plain_cosines, sketch

_MOST_ALLOWANCE = 0.7  # as a log: a large site's usual length is at most twice the others'
_MOST_BY_LENGTH = 1.5  # that a long update multiplies its contradiction by, as its harm grows
_SHARED = 13  # deviations of likeness that a shared class explains; a shared trigger gives more
_BY_DIRECTION = [column for name, column in COLUMN.items() if name not in ("length", "idleness")]
_EXCUSED = columns("contradiction", "opposition", "likeness", "echo")  # in a champion


class Evidence:
    """`deviations` is [n, kinds], less those `excused`. `usual_lengths` are what is expected."""

    def __init__(self, round: Round, cohort: Cohort, state: dict[str, Tensor]) -> None:
        self._round, self._state = round, state
        self.lengths = norms(round.updates)
        plain = kinship(plain_cosines(round), cohort, state.get("usual.copying"))
        self._sketches = sketch(round, cohort.peers, state)
        self._prints = fingerprints(self._sketches.layers, state, round.seed)
        remember(round.node_ids, self._prints, state)
        whitened = kinship(self._prints @ self._prints.T, cohort, state.get("usual.likeness"))
        self._kinships = {"copying": plain, "likeness": whitened}

        found = champions(round, state)
        self.holders = found.holders
        by_size = lengths.size_allowance(round, state)
        by_class = lengths.champion_allowance(found.everyone, found.holders, cohort, state)
        self.deviations = self._calibrate(self._measure(cohort, by_size + by_class), cohort)
        relative = self.lengths / lengths.usual_length(state) / by_size.exp()
        self.deviations[:, COLUMN["contradiction"]] *= relative.clamp(1, _MOST_BY_LENGTH)
        before = self.deviations.clamp_min(0)
        self._excuse(found, cohort)
        self.excused = before - self.deviations.clamp_min(0)

        allowance = by_size.clamp(0, _MOST_ALLOWANCE) + by_class
        self.usual_lengths = lengths.trusted_length(round, self.lengths, state) * allowance.exp()

    def learn(self, accepted: Tensor, ordinary: Tensor) -> None:
        round, state = self._round, self._state
        learn_covariances(self._sketches.layers, ordinary, state)
        if accepted.any():
            lengths.learn_trend(self.lengths[accepted], round.weights[accepted], state)
            for name, each in self._kinships.items():
                typical = each.usual[accepted].median()
                state[f"usual.{name}"] = typical.lerp(state.get(f"usual.{name}", typical), 0.5)

    def _measure(self, cohort: Cohort, allowance: Tensor) -> Tensor:
        """[n, kinds], with NaN where a kind has no value."""
        round = self._round
        contrary = contradiction(round)
        self.missing = ["contradiction"] if contrary is None else []
        measured: dict[Name, Tensor | None] = {
            "length": self.lengths.clamp_min(1e-30).log() - allowance,
            "contradiction": contrary,
            "opposition": self._kinships["likeness"].opposition,
            "concentration": self._sketches.concentration,
            "copying": self._kinships["copying"].closeness,
            "likeness": self._kinships["likeness"].closeness,
            "echo": echo(round.node_ids, self._prints, self._state),
        }
        table = torch.full((len(round), len(KINDS)), torch.nan, dtype=torch.float64)
        for name, values in measured.items():
            if values is not None:
                table[:, COLUMN[name]] = values
        return table

    def _calibrate(self, table: Tensor, cohort: Cohort) -> Tensor:
        round, state = self._round, self._state
        floors = FLOORS.clamp_min(len(round.model) ** -0.5)  # few parameters give large cosines
        unsure = cohort.sampled or "centre" not in state
        ceilings = CEILINGS.maximum(floors) if unsure else torch.full_like(floors, torch.inf)
        found = deviations(table, floors, ceilings, cohort, state)
        reversals = reversal(table, floors, state)
        reversals[:, COLUMN["contradiction"]] *= tells_classes(round)
        found *= 1 + REVERSED * reversals
        found[:, _BY_DIRECTION] /= leniency(cohort)
        found[:, COLUMN["idleness"]] = -found[:, COLUMN["length"]]
        return found

    def _excuse(self, found: Champions, cohort: Cohort) -> None:
        self.deviations[:, _EXCUSED] *= ~found.everyone[:, None]
        self.deviations[:, COLUMN["concentration"]] *= ~found.holders
        if not cohort.sampled:  # in a sample, any two may happen to be alone with a class
            likeness = self.deviations[found.partners, COLUMN["likeness"]]
            self.deviations[found.partners, COLUMN["likeness"]] = (likeness - _SHARED).clamp_min(0)
            self.deviations[found.partners, COLUMN["copying"]] /= 2  # true copies still show
