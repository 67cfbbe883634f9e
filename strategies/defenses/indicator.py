"""BackdoorIndicator."""

from dataclasses import replace
from math import ceil

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from strategies.defense import Filter
from strategies.network import Network
from strategies.parts.fitting import Batch, fit, require_inputs_of, shuffled_batches
from strategies.parts.geometry import norms
from strategies.round import Decision, Round

_SLOWER_AT = (0.05, 0.1, 0.15, 0.8)  # of the epochs: 10, 20, 30 and 160 of 200


class BackdoorIndicator(Filter):
    """Plants a task of its own in the global model, and drops the clients that preserve it.

    Honest training erases the task. A backdoor, like it, maps strange inputs to one class, and so
    keeps that class's part of it alive.
    """

    name = "backdoor-indicator"
    citation = "Li and Dai, USENIX Security 2024"
    needs = "the model; several local steps; at best unrelated inputs as data="
    deviations = (
        "Without data=, the indicator is uniform noise of unit variance, a form that the authors' "
        "code offers too.",
        "It relies on honest training to erase the task, so it may reject all clients that take "
        "only a step or two. The model then stays as it was before the planting.",
        "It does not look for untargeted attacks.",
        "It changes the model that is sent out, so it cannot run in watch mode.",
    )
    runs_model = True

    data: Batch | None = Field(None, exclude=True, repr=False)
    size: PositiveInt = 800
    """Samples in the indicator task."""
    threshold: float = Field(0.95, gt=0, le=1)
    """A client is rejected if its accuracy on any one class of the task reaches this."""
    start: PositiveInt = 1
    """The first round with an indicator. The paper waits until the model has converged."""
    epochs: PositiveInt = 200
    """Passes over the task before each broadcast."""
    lr: PositiveFloat = 0.005
    """SGD's first rate, with momentum 0.9 and weight decay 0.0005."""
    batch_size: PositiveInt = 64
    """Samples in a batch."""
    proximity: NonNegativeFloat = 0.1
    """Twice the weight, mu, on the distance from the global model."""

    def rehearse(self, network: Network) -> None:
        super().rehearse(network)
        if self.data is None:
            network.require_float_inputs()
        else:
            require_inputs_of(network, self.data)

    def before_broadcast(self, round: Round) -> Tensor:
        round = replace(round, model=super().before_broadcast(round))
        network, random = round.network, round.generator()
        assert network is not None
        if round.number < self.start:
            return round.model
        module, task = network.loaded(round.model, round.buffers), self._task(round)
        trained = [each for each in module.parameters() if each.requires_grad]
        origin = [each.detach().clone() for each in trained]
        optimizer = torch.optim.SGD(trained, self.lr, 0.9, weight_decay=5e-4, foreach=True)
        steps = self.epochs * ceil(len(task[0]) / self.batch_size)

        @torch.no_grad()
        def before_step(step: int) -> None:
            slowed = sum(step >= share * steps for share in _SLOWER_AT)
            optimizer.param_groups[0]["lr"] = self.lr * 0.8**slowed
            # The gradient of the unsquared distance, which autograd would take longer to find.
            away = [each - first for each, first in zip(trained, origin, strict=True)]
            pull = self.proximity / 2 / torch.nn.utils.get_total_norm(away).clamp_min(1e-12)
            for each, offset in zip(trained, away, strict=True):
                if each.grad is not None:
                    each.grad.addcmul_(offset, pull)

        batches = shuffled_batches(len(task[0]), self.batch_size, steps, random)
        fit(module, network, task, batches, optimizer, random, before_step)
        planted, state = network.vector_of(module).to(round.model.dtype), module.state_dict()
        self._state = {f"buffer.{name}": state[name].cpu() for name in round.buffers}
        return planted if norms(planted).isfinite() else round.model

    @torch.no_grad()
    def decide(self, round: Round) -> Decision:
        network = round.network
        assert network is not None
        if round.number < self.start:
            return self.aggregate(round, round.same_verdict(True, "not judged: no indicator yet"))
        inputs, labels = self._task(round)
        inputs = inputs.to(network.device, network.dtype)
        # The statistics of the task, which the client's own data has overwritten.
        buffers = {name: self._state[f"buffer.{name}"] for name in round.buffers}
        kept = torch.zeros(len(round), dtype=torch.float64)
        for row, update in enumerate(round.updates):
            local = round.model + update
            logits = torch.cat([network.logits(local, buffers, each) for each in inputs.split(256)])
            right = logits.argmax(dim=1).cpu() == labels
            kept[row] = (labels.bincount(right.double()) / labels.bincount()).max()
        reason = (
            f"it keeps {{score}} of one class of the indicator, {{not}}below {self.threshold:g}"
        )
        return self.aggregate(round, round.verdicts(kept < self.threshold, kept, reason))

    def _task(self, round: Round) -> tuple[Tensor, Tensor]:
        """The same inputs and balanced, meaningless labels in every round."""
        assert round.network is not None
        random = replace(round, number=0).generator()
        if self.data is None:
            noise = torch.rand(self.size, *round.network.input_shape, generator=random)
            inputs = (noise - 0.5) * 12**0.5
        else:
            inputs = self.data[torch.randperm(len(self.data), generator=random)[: self.size]]
        return inputs, torch.arange(len(inputs)) % round.network.num_classes
