"""Measures a round's updates, and learns from the ordinary ones what is usual."""

import torch
from torch import Tensor

from strategies.parts.geometry import norms
from strategies.round import Round
from strategies.sieve import geometry, kinship
from strategies.sieve.calibration import Cohort, deviations
from strategies.sieve.fingerprints import fingerprints, learn_covariances
from strategies.sieve.kinds import COLUMN, FLOORS, KINDS, Name
from strategies.sieve.sketches import sketch

_EXCUSED = torch.tensor([name in ("contradiction", "opposition") for name in KINDS])
_CHAMPION = 3  # times the longest that usual updates have been: it must offset many sites
_PEAK_MEMORY = 0.99
_MOST_ALLOWANCE = 0.7  # as a log: a large site's usual length is at most twice the others'


class Evidence:
    """`deviations` is [n, kinds], and `usual_lengths` is what is expected of each client."""

    def __init__(self, round: Round, cohort: Cohort, state: dict[str, Tensor]) -> None:
        self._round, self._state, first = round, state, "centre" not in state
        self.lengths = lengths = norms(round.updates)
        self._sketches = sketch(round, cohort.peers, state)
        self._prints = fingerprints(self._sketches.layers, state, round.seed)
        directions = round.updates @ round.updates.T / lengths / lengths[:, None]
        self._pairs = {
            "copying": kinship.Pairs(
                directions.nan_to_num(0, 0, 0), cohort, state.get("usual.copying")
            ),
            "likeness": kinship.Pairs(
                self._prints @ self._prints.T, cohort, state.get("usual.likeness")
            ),
        }
        allowance = geometry.size_allowance(round, state)
        logs = lengths.clamp_min(1e-30).log() - allowance
        # The others' updates shrink as they learn their part; a champion's may stay as theirs were.
        champions = geometry.champions(round)
        arrears = champions * (
            0 if first else (_CHAMPION * state["peak"] / usual_length(state)).log()
        )
        measured: dict[Name, Tensor | None] = {
            "length": logs - arrears,
            "idleness": -logs,
            "contradiction": geometry.contradiction(round),
            "opposition": geometry.opposition(round, lengths, cohort.peers),
            "concentration": self._sketches.concentration,
            "copying": self._pairs["copying"].closeness(),
            "likeness": self._pairs["likeness"].closeness(),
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
        relative = lengths / usual / allowance.exp()
        self.deviations[:, COLUMN["contradiction"]] *= relative.clamp(1, 3)
        self.deviations[:, COLUMN["opposition"]] *= relative.clamp(1, 8)
        self.deviations[champions[:, None] & _EXCUSED] = 0
        if first and lengths.any():
            # With no earlier round to go by, the majority of a sample could set any length.
            usual = usual.minimum(norms(round.model).maximum(4 * lengths[lengths > 0].min()))
            state["centre"][COLUMN["length"]] = usual.log()
        state["peak"] = usual.clamp_min(1e-30).maximum(_PEAK_MEMORY * state.get("peak", usual))
        self.usual_lengths = usual * (allowance.clamp(0, _MOST_ALLOWANCE) + arrears).exp()

    def learn(self, accepted: Tensor, ordinary: Tensor) -> None:
        round, state = self._round, self._state
        kinship.remember(round.node_ids, self._prints, state)
        learn_covariances(self._sketches.layers, ordinary, state)
        if accepted.any():
            geometry.learn_trend(self.lengths[accepted], round.weights[accepted], state)
            for name, pairs in self._pairs.items():
                typical = pairs.usual[accepted].median()
                state[f"usual.{name}"] = typical.lerp(state.get(f"usual.{name}", typical), 0.5)


def usual_length(state: dict[str, Tensor]) -> Tensor:
    return state["centre"][COLUMN["length"]].exp()
