"""How long an update is expected to be."""

import torch
from torch import Tensor

from strategies.parts.geometry import norms
from strategies.round import Round
from strategies.sieve.calibration import Cohort
from strategies.sieve.kinds import COLUMN

_TREND_MEMORY = 0.9
_TREND_PRIOR = 0.3  # keeps the slope near 0 while all clients are about equally large
_PEAK_MEMORY = 0.99
_GROWTH = 1.5  # of the peak in one round, since a wrecked model makes all updates explode
_STALLED = 10  # times the peak
SLIGHT = 0.01  # of the model's length: a move too short to wreck it
_CHAMPION = 3  # times the peak, since a champion must offset many sites
_LITTLE = 0.7  # as a log: twice the usual length


def size_allowance(round: Round, state: dict[str, Tensor]) -> Tensor:
    """The log of the factor by which each client's size explains a longer update."""
    products, squares = state.get("trend", torch.zeros(2))
    logs = round.weights.log()
    return (products / (squares + _TREND_PRIOR)).clamp(0, 1) * (logs - logs.median())


def learn_trend(lengths: Tensor, sizes: Tensor, state: dict[str, Tensor]) -> None:
    """Whether more samples mean more steps here. Both are those of accepted clients."""
    lengths, sizes = lengths[lengths > 0].log(), sizes[lengths > 0].log()
    lengths, sizes = (lengths - lengths.median()).clamp(-2, 2), sizes - sizes.mean()
    now = torch.stack([sizes @ lengths, sizes @ sizes])
    state["trend"] = now + _TREND_MEMORY * state.get("trend", torch.zeros(2))


def champion_allowance(
    champions: Tensor, holders: Tensor, cohort: Cohort, state: dict[str, Tensor]
) -> Tensor:
    """As logs. The others' updates shrink as they learn their part, while a champion's cannot.

    Anyone can pose as a champion for one blow. So champions share one allowance, only the holder of
    a scarce class gets more than a little, and in a sample, whose peak attackers can set, none do.
    """
    if "peak" not in state or cohort.sampled:
        return torch.zeros(len(champions))
    longest = _CHAMPION * state["peak"] / champions.sum().clamp_min(1)
    allowance = champions * (longest / usual_length(state)).log().clamp_min(0)
    return allowance.where(holders, allowance.clamp_max(_LITTLE))


def usual_length(state: dict[str, Tensor]) -> Tensor:
    return state["centre"][COLUMN["length"]].exp()


def trusted_length(round: Round, lengths: Tensor, state: dict[str, Tensor]) -> Tensor:
    """This round's usual length, as far as it is believed. The longest so far is the peak."""
    usual = usual_length(state)
    if "peak" in state:
        usual = usual.minimum(_GROWTH * _believed_peak(round, state))
    elif round.model.any() and lengths.any():
        # With no earlier round to go by, the majority of a sample could set any length.
        usual = usual.minimum((norms(round.model) / 4).maximum(4 * lengths[lengths > 0].min()))
        state["medians"][-1, COLUMN["length"]] = usual.log()
    if usual > 1e-20:
        state["peak"] = usual.maximum(_PEAK_MEMORY * state.get("peak", usual))
    return usual


def _believed_peak(round: Round, state: dict[str, Tensor]) -> Tensor:
    """An idle majority in the first samples can set a peak that would take long to outgrow."""
    lasting = state["medians"][:, COLUMN["length"]].nanmedian().exp()
    if lasting > _STALLED * state["peak"]:
        return state["peak"].maximum(SLIGHT * norms(round.model))
    return state["peak"]
