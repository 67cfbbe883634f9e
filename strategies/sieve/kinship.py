"""Evidence that clients share a purpose, or work against the rest. Higher is more suspicious."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from strategies.parts.geometry import pardoned
from strategies.sieve.calibration import Cohort

_DRIFT = 0.25  # how far the usual cosine of a sample may lie from the federation's
_QUANTILES = torch.tensor([1 / 8, 1 / 2, 7 / 8], dtype=torch.float64)
_ROWS = 128  # that are sorted at one time
_AGREEING = 0.6  # the least share of the peers that opposition is measured against
_CROWD = 0.12  # of a round's clients
_BANK = 200  # clients whose earlier updates are kept
_FADE = 0.5  # of a kept update, in each round
_FORGOTTEN = _FADE**8


class Kinship(NamedTuple):
    """What the cosines between a round's clients say of each."""

    usual: Tensor  # its median with the other peers
    closeness: Tensor  # how much closer than that its nearest is, from 0 to 1
    opposition: Tensor


def kinship(cosines: Tensor, cohort: Cohort, known: Tensor | None) -> Kinship:
    """`known` is the usual cosine of earlier rounds.

    Colluders who send the mean resemble everyone. So, as in FoolsGold, a client is pardoned as far
    as its nearest has a still nearer one.
    """
    cosines = cosines.clamp(-1, 1).double().fill_diagonal_(torch.nan)
    stretches = (rows[:, cohort.peers] for rows in cosines.split(_ROWS))
    quantiles = torch.cat([rows.nanquantile(_QUANTILES, dim=1) for rows in stretches], dim=1)
    low, usual, high = quantiles.nan_to_num(0)
    if cohort.sampled and known is not None:  # most of a sample may be colluders
        usual = usual.clamp(known - _DRIFT, known + _DRIFT)
    closeness = pardoned(_above(cosines, usual[:, None]).nan_to_num_(0))
    # The extremes are drawn in, or one client could frame another by mirroring it.
    drawn_in = cosines.clamp_(low[:, None], high[:, None])
    return Kinship(usual, closeness, _opposition(drawn_in, cohort.peers))


def echo(nodes: tuple[int, ...], prints: Tensor, state: dict[str, Tensor]) -> Tensor | None:
    """How much closer than usual each print is to a crowd of other clients' latest ones.

    Two sites with like data make no crowd.
    """
    bank = _bank(state)
    if len(bank) < 3:
        return None
    cosines = prints @ normalize(torch.stack(list(bank.values()))).T
    columns = {key: column for column, key in enumerate(bank)}
    for row, node in enumerate(nodes):
        if (own := columns.get(f"print.{node}")) is not None:
            cosines[row, own] = -1
    crowd = cosines.topk(max(2, round(_CROWD * len(nodes))), dim=1).values[:, -1]
    return _above(crowd, cosines.quantile(0.5, dim=1))


def remember(nodes: tuple[int, ...], prints: Tensor, state: dict[str, Tensor]) -> None:
    """A kept print fades in each round, so its norm tells its age."""
    bank = {key: _FADE * value for key, value in _bank(state).items()}
    for key in bank:
        del state[key]
    for node, now in zip(nodes, prints, strict=True):
        key = f"print.{node}"
        bank[key] = bank[key].add_(now) if key in bank else now
    strengths = {key: float(value.norm()) for key, value in sorted(bank.items())}
    strongest = sorted(strengths, key=strengths.__getitem__, reverse=True)[:_BANK]
    state |= {key: bank[key].clone() for key in strongest if strengths[key] > _FORGOTTEN}


def _opposition(cosines: Tensor, peers: Tensor) -> Tensor:
    """How far each client points against the peers who agree with the rest.

    Opposed peers are left out in a second pass, or they would cancel the agreement that shows
    them up.
    """
    first = _against(cosines[:, peers])
    opposed = first > first[peers].nanquantile(_AGREEING).clamp_min(0)
    return _against(cosines[:, peers & ~opposed])


def _against(cosines: Tensor) -> Tensor:
    """Over the root of their number, so that chance gives the same spread for any."""
    return -cosines.nansum(dim=1) / cosines.isfinite().sum(dim=1).sqrt()


def _above(cosines: Tensor, usual: Tensor) -> Tensor:
    return (cosines - usual).div_((1 - usual).clamp_min(1e-3))


def _bank(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key: state[key] for key in sorted(state) if key.startswith("print.")}
