"""A conditional generator that learns inputs which the global model assigns to each class."""

from itertools import pairwise
from math import prod

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy, leaky_relu, linear

from strategies.network import Network
from strategies.options import Options
from strategies.parts.scoring import Probes
from strategies.round import Round

Weights = dict[str, Tensor]

_LAYERS = 4
_LAST_LAYER_LIMIT = 1 << 25  # weights; larger inputs get a narrower last hidden layer


class Generator(Options):
    """The GAN paper's network: label embedding and noise, layers of 256, 512, 1024, then tanh."""

    steps: PositiveInt = 10
    """Adam steps in each round."""
    lr: PositiveFloat = 1e-3
    """Their rate, which falls tenfold halfway."""
    batch_size: PositiveInt = 64
    """Samples in a step."""
    latent_size: PositiveInt = 100
    """The length of the noise."""
    samples_per_class: PositiveInt = 20
    """Samples that clients are judged on. Their noise is drawn once."""

    def initial_weights(self, network: Network, random: torch.Generator) -> Weights:
        """Fresh weights, and the latent vectors from which every round's probes are made."""
        classes, outputs = network.num_classes, prod(network.input_shape)
        last_hidden = max(16, min(1024, _LAST_LAYER_LIMIT // outputs))
        widths = (self.latent_size + classes, 256, 512, last_hidden, outputs)
        weights = {
            "latents": torch.randn(
                self.samples_per_class * classes, self.latent_size, generator=random
            ),
            "embedding": torch.randn(classes, classes, generator=random),
        }
        for layer, (fan_in, fan_out) in enumerate(pairwise(widths)):
            bound = fan_in**-0.5
            for kind, shape in (("weight", (fan_out, fan_in)), ("bias", (fan_out,))):
                weights[f"{kind}{layer}"] = torch.empty(shape).uniform_(
                    -bound, bound, generator=random
                )
        return weights

    @torch.enable_grad()
    def train(self, weights: Weights, round: Round, random: torch.Generator) -> Weights:
        """Continue from `weights` with a new optimiser; the global model stays fixed."""
        network = round.network
        assert network is not None
        weights = {key: value.to(network.device, copy=True) for key, value in weights.items()}
        learned = [value.requires_grad_() for key, value in weights.items() if key != "latents"]
        optimizer = torch.optim.Adam(learned, lr=self.lr, fused=True)
        for step in range(self.steps):
            optimizer.param_groups[0]["lr"] = self.lr * (1 if step < self.steps / 2 else 0.1)
            latents = torch.randn(self.batch_size, self.latent_size, generator=random)
            labels = torch.randint(network.num_classes, (self.batch_size,), generator=random)
            labels = labels.to(network.device)
            inputs = _generate(weights, latents.to(network.device), labels, network)
            with network.differentiable():
                loss = cross_entropy(network.logits(round.model, round.buffers, inputs), labels)
            optimizer.zero_grad()
            loss.backward(inputs=learned)
            # One overflow of a wrecked global model must not spoil the generator for good.
            if torch.nn.utils.get_total_norm(
                [each.grad for each in learned if each.grad is not None]
            ).isfinite():
                optimizer.step()
        return {key: value.detach() for key, value in weights.items()}

    @torch.no_grad()
    def probes(self, weights: Weights, network: Network) -> Probes:
        # Classes alternate, so that every batch has fair statistics.
        latents = weights["latents"]
        labels = torch.arange(len(latents), device=network.device) % network.num_classes
        return Probes(_generate(weights, latents, labels, network), labels)


def _generate(weights: Weights, latents: Tensor, labels: Tensor, network: Network) -> Tensor:
    hidden = torch.cat([latents, weights["embedding"][labels]], dim=1)
    for layer in range(_LAYERS):
        hidden = linear(hidden, weights[f"weight{layer}"], weights[f"bias{layer}"])
        hidden = leaky_relu(hidden, 0.2) if layer < _LAYERS - 1 else hidden.tanh()
    return hidden.view(len(labels), *network.input_shape).to(network.dtype)
