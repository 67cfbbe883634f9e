"""DeepSight."""

import numpy as np
import torch
from pydantic import Field, PositiveInt
from scipy.spatial.distance import pdist, squareform
from torch import Tensor

from strategies.defense import Filter
from strategies.network import Network, Unsuited
from strategies.parts.clustering import Labels, Points, hdbscan
from strategies.parts.geometry import cosines, gram, norms, shrinkage
from strategies.parts.layers import output_layer
from strategies.round import Decision, Round

_BATCH = 256


class DeepSight(Filter):
    """Drops clusters of models that were trained on few labels, and clips the rest."""

    name = "deepsight"
    citation = "Rieger et al., NDSS 2022"
    needs = "the model, with float inputs and 3 classes or more; 3 clients"
    deviations = (
        "Division differences compare probabilities, not raw outputs, on inputs uniform in [0, 1].",
        "The paper draws 20,000 inputs for each seed, which costs 20 times as much.",
        "HDBSCAN's clusters have at least 5 members, or 2 in a round below 25 clients. A client "
        "in no cluster is judged alone.",
        "An output layer without a bias is compared by its weights.",
        "It marks an update that touches at most half as many classes as the median one. With "
        "two classes, training with cross-entropy moves both equally and no update is marked, so "
        "such a model is refused. With three, only one whose two lesser classes each have under a "
        "third of the greatest's squared energy is marked; training leaves one at least a quarter.",
    )
    runs_model = True
    min_clients = 3

    samples: PositiveInt = 1000
    """Random inputs for each seed."""
    seeds: PositiveInt = 3
    """Independent draws of them."""
    tolerance: float = Field(1 / 3, gt=0, le=1)
    """A cluster is accepted if less than this share of it is suspicious, tau."""
    min_cluster_size: int | None = Field(None, ge=2)
    """For HDBSCAN."""

    def rehearse(self, network: Network) -> None:
        super().rehearse(network)
        network.require_float_inputs()
        if network.num_classes < 3:
            raise Unsuited(
                "deepsight can mark no attacker on a model with two classes: it looks for updates "
                "that touch few classes, and training moves both equally.",
                "Use 'flame' or 'multi-krum', which compare whole updates.",
            )

    def decide(self, round: Round) -> Decision:
        if len(round) < self.min_clients:
            return self.stand_down(round)
        weights, bias = output_layer(round)
        energies = normalised_energies(weights, bias)
        exceedings = threshold_exceedings(energies)
        suspicious = exceedings <= np.median(exceedings) / 2

        size = min(len(round), self.min_cluster_size or (2 if len(round) < 25 else 5))
        divisions = [
            _apart(hdbscan(squareform(pdist(self._division_differences(round, seed))), size))
            for seed in range(self.seeds)
        ]
        directions = 1 - cosines(gram(weights.flatten(1) if bias is None else bias)).numpy()
        views = [
            np.mean(divisions, axis=0),
            _apart(hdbscan(squareform(pdist(energies)), size)),
            _apart(hdbscan(directions, size)),
        ]
        together = 1 - _apart(hdbscan(np.mean(views, axis=0), size))
        suspicion = together @ suspicious / together.sum(axis=1)
        verdicts = round.verdicts(
            suspicion < self.tolerance,
            suspicion,
            lambda row: (
                f"{suspicion[row]:.0%} of its cluster of {together[row].sum():.0f} are suspicious; "
                f"its own update touches {exceedings[row]} classes"
            ),
        )
        lengths = norms(round.updates)
        scales = shrinkage(lengths, lengths.quantile(0.5))
        return self.aggregate(round, verdicts, weights=torch.ones(len(round)), scales=scales)

    @torch.no_grad()
    def _division_differences(self, round: Round, seed: int) -> Points:
        """For each client and class, the mean ratio of its probability to the global model's."""
        network, random = round.network, round.generator(seed + 1)
        assert network is not None
        total = torch.zeros(len(round), network.num_classes, dtype=torch.float64)
        for start in range(0, self.samples, _BATCH):
            shape = (min(_BATCH, self.samples - start), *network.input_shape)
            inputs = torch.rand(shape, generator=random).to(network.device, network.dtype)
            usual = network.logits(round.model, round.buffers, inputs).double().log_softmax(dim=1)
            for row, buffers in enumerate(round.client_buffers):
                own = network.logits(round.model + round.updates[row], buffers, inputs).double()
                # The cap keeps the squared distances of a wrecked model's ratios finite.
                logs = (own.log_softmax(dim=1) - usual).nan_to_num(200).clamp_max(200)
                total[row] += logs.exp().sum(dim=0).cpu()
        return (total / self.samples).numpy()


def normalised_energies(weights: Tensor, bias: Tensor | None) -> Points:
    """NEUPs: each class's share of the squared energy of the output layer's update."""
    energies = weights.abs().sum(dim=2, dtype=torch.float64) + (0 if bias is None else bias.abs())
    return (energies**2 / (energies**2).sum(dim=1, keepdim=True)).nan_to_num(0).numpy()


def threshold_exceedings(energies: Points) -> Labels:
    threshold = max(0.01, 1 / energies.shape[1]) * energies.max(axis=1, keepdims=True)
    return (energies > threshold).sum(axis=1)


def _apart(labels: Labels) -> Points:
    """0 for two members of one cluster, else 1. Noise is apart from all but itself."""
    together = (labels[:, None] == labels) & (labels >= 0)
    return 1.0 - (together | np.eye(len(labels), dtype=bool))
