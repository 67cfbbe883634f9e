"""Evidence that clients share a purpose, or work against the rest. Higher is more suspicious."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from strategies.parts.geometry import pardoned
from strategies.sieve.calibration import Cohort

_DRIFT = 0.25  # how far the usual cosine of a sample may lie from the federation's
_QUANTILES = torch.tensor([1 / 8, 1 / 2, 7 / 8], dtype=torch.float64)
_AGREEING = 0.6  # the least share of the peers that opposition is measured against
_CROWD = 0.12  # of a round's clients
_BANK = 200  # clients whose earlier updates are kept
_FADE = 0.5  # of a kept update, in each round
_FORGOTTEN = _FADE**8


class Pairs:
    """The cosines between a round's clients. `usual` is each one's median with the other peers."""

    def __init__(self, cosines: Tensor, cohort: Cohort, known: Tensor | None) -> None:
        self._cosines = cosines.double().clamp(-1, 1).fill_diagonal_(torch.nan)
        self._peers, self._with_peers = cohort.peers, self._cosines[:, cohort.peers]
        quantiles = self._with_peers.nanquantile(_QUANTILES, dim=1).nan_to_num(0)
        self._low, self.usual, self._high = quantiles
        if cohort.sampled and known is not None:  # most of a sample may be colluders
            self.usual = self.usual.clamp(known - _DRIFT, known + _DRIFT)

    def closeness(self) -> Tensor:
        """How much closer each client is to its nearest than is usual for it, from 0 to 1.

        Colluders who send the mean resemble everyone. So, as in FoolsGold, a client is pardoned as
        far as its nearest has a still nearer one.
        """
        return pardoned(_above(self._cosines, self.usual[:, None]).nan_to_num(0))

    def opposition(self) -> Tensor:
        """How far each client points against the peers who agree with the rest.

        The extremes are drawn in, or one client could frame another by mirroring it. Opposed peers
        are left out in a second pass, or they would cancel the agreement that shows them up.
        """
        cosines = self._with_peers.clamp(self._low[:, None], self._high[:, None])
        first = _against(cosines)[self._peers]
        opposed = first > first.nanquantile(_AGREEING).clamp_min(0)
        return _against(cosines[:, ~opposed])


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
    for key in [key for key in state if key.startswith("print.")]:
        del state[key]
    for node, now in zip(nodes, prints, strict=True):
        bank[f"print.{node}"] = now + bank.get(f"print.{node}", 0)
    strengths = {key: float(value.norm()) for key, value in sorted(bank.items())}
    strongest = sorted(strengths, key=strengths.__getitem__, reverse=True)[:_BANK]
    state |= {key: bank[key] for key in strongest if strengths[key] > _FORGOTTEN}


def _against(cosines: Tensor) -> Tensor:
    """Over the root of their number, so that chance gives the same spread for any."""
    return -cosines.nansum(dim=1) / cosines.isfinite().sum(dim=1).sqrt()


def _above(cosines: Tensor, usual: Tensor) -> Tensor:
    return (cosines - usual) / (1 - usual).clamp_min(1e-3)


def _bank(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key: state[key] for key in sorted(state) if key.startswith("print.")}
