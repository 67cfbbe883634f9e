"""Krum and Multi-Krum (Blanchard et al., NeurIPS 2017)."""

from collections.abc import Iterator

from pydantic import NonNegativeInt

from strategies.defense import Filter
from strategies.log import logger
from strategies.parts.geometry import squared_distances
from strategies.round import Decision, Round, Verdict


class MultiKrum(Filter):
    """Keep the n - f updates with the least squared distance to their n - f - 2 nearest others.

    `num_malicious` is f. By default it is the most that n >= 2f + 3 allows in each round.
    """

    name = "multi-krum"

    num_malicious: NonNegativeInt | None = None

    def cohort_faults(self, clients: int) -> Iterator[tuple[str, str]]:
        yield from super().cohort_faults(clients)
        if shortfall := self._shortfall(clients):
            remedy = f"num_malicious={(clients - 3) // 2}" if clients >= 3 else "'norm-clip'"
            yield f"{shortfall}.", f"Add clients, or use {remedy}."

    def decide(self, round: Round) -> Decision:
        clients = len(round)
        assumed = self._assumed(clients)
        if shortfall := self._shortfall(clients):
            logger.warning("Round %d: %s.", round.number, shortfall)
            if clients <= 2 * assumed:
                return self.aggregate(round, round.same_verdict(False, shortfall))
        nearest = squared_distances(round.updates).sort(dim=1).values
        scores = nearest[:, 1 : 1 + max(1, clients - assumed - 2)].sum(dim=1)  # 0 is itself
        keep = self._keep(clients, assumed)
        best = set(scores.argsort(stable=True)[:keep].tolist())
        verdicts = [
            Verdict(
                node_id,
                row in best,
                score,
                f"Krum score {score:.4g} is {'' if row in best else 'not '}among the {keep} lowest",
            )
            for row, (node_id, score) in enumerate(
                zip(round.node_ids, scores.tolist(), strict=True)
            )
        ]
        return self.aggregate(round, verdicts)

    def _assumed(self, clients: int) -> int:
        return max(0, (clients - 3) // 2) if self.num_malicious is None else self.num_malicious

    def _keep(self, clients: int, assumed: int) -> int:
        return clients - assumed

    def _shortfall(self, clients: int) -> str | None:
        assumed = self._assumed(clients)
        if clients >= 2 * assumed + 3:
            return None
        needed = 2 * assumed + 3
        return f"{self.name} with f={assumed} needs {needed} clients a round, and has {clients}"


class Krum(MultiKrum):
    """Keep only the update with the lowest Multi-Krum score."""

    name = "krum"

    def _keep(self, clients: int, assumed: int) -> int:
        return 1
