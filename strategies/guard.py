"""One round's way from replies to the inner strategy and back, shared by both Flower APIs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from strategies.defense import Defense
from strategies.log import logger
from strategies.network import Network
from strategies.replies.buffers import average_buffers
from strategies.replies.codec import decode, encode
from strategies.replies.layout import Arrays, Layout
from strategies.replies.reply import Reply, Share
from strategies.replies.validation import Broadcast, Validator
from strategies.round import Decision, Round, Verdict, cap_claims


class Guard:
    """Call `broadcast`, then `screen_training`, then `restore` on the inner strategy's result."""

    def __init__(
        self,
        defense: Defense,
        *,
        model: nn.Module | None,
        network: Network | None,
        buffers: Collection[str | int] | None,
        sizes: Mapping[int, float],
        seed: int,
    ) -> None:
        self.defense = defense
        self.verdicts: list[Verdict] = []
        self.evaluation_verdicts: list[Verdict] = []
        self._model, self._network, self._buffers = model, network, buffers
        self._sizes, self._seed = sizes, seed
        self._training, self._evaluation = Validator(), Validator()
        self._sent: Broadcast | None = None
        self._next_buffers: Arrays = {}

    @property
    def sent(self) -> Broadcast:
        if self._sent is None:
            raise RuntimeError(
                "The global model is unknown: call configure_train or configure_fit on the "
                "defended strategy before aggregating, as Flower does."
            )
        return self._sent

    def broadcast(self, encoded: Mapping[str, bytes]) -> None:
        """Note the global model that this round's replies are compared with."""
        arrays = {key: decode(data) for key, data in encoded.items()}
        self._sent = Broadcast(dict(encoded), arrays, Layout.of(arrays, self._model, self._buffers))

    def screen_training(self, number: int, replies: Iterable[Reply]) -> list[Share]:
        """Validate and judge the replies; return what the inner strategy should aggregate."""
        valid, self.verdicts = self._training.validate(number, replies, self.sent)
        if not valid:
            return []
        decision = self.defense.decide(self._round(number, valid))
        self.verdicts = sorted(self.verdicts + decision.verdicts, key=lambda each: each.node_id)
        rejected = [each.node_id for each in self.verdicts if not each.accepted]
        logger.info(
            "Round %d: rejected %d of %d replies %s",
            number,
            len(rejected),
            len(self.verdicts),
            rejected,
        )
        accepted = {
            reply: arrays
            for (reply, arrays), verdict in zip(valid.items(), decision.verdicts, strict=True)
            if verdict.accepted
        }
        return self._shares(accepted, decision) if accepted else []

    def restore(self, aggregated: Mapping[str, bytes]) -> dict[str, bytes]:
        """The inner strategy's model with our buffers and the global model's dtypes."""
        sent = self.sent
        with np.errstate(over="ignore"):
            arrays = {
                key: decode(aggregated[key]).astype(sent.arrays[key].dtype, copy=False)
                for key in sent.layout.shapes
            }
        if not all(np.isfinite(array).all() for array in arrays.values()):
            logger.warning(
                "The inner strategy's result is not finite, so the model stays as it was."
            )
            return sent.encoded
        arrays |= self._next_buffers
        return {key: encode(arrays[key]) for key in sent.arrays}

    def screen_evaluation(self, number: int, replies: Iterable[Reply]) -> list[Share]:
        valid, invalid = self._evaluation.validate(number, replies, None)
        passed = [Verdict(reply.node_id, True, None, "valid") for reply in valid]
        self.evaluation_verdicts = sorted(invalid + passed, key=lambda each: each.node_id)
        if not valid:
            return []
        weights = cap_claims(*self._sizes_of(valid)).tolist()
        return [Share(reply, _plain(weight)) for reply, weight in zip(valid, weights, strict=True)]

    def _sizes_of(self, replies: Collection[Reply]) -> tuple[Tensor, Tensor]:
        sizes = [self._sizes.get(reply.node_id, reply.weight) for reply in replies]
        claimed = [
            self.defense.caps_claims and reply.node_id not in self._sizes for reply in replies
        ]
        return torch.tensor(sizes, dtype=torch.float64), torch.tensor(claimed)

    def _round(self, number: int, valid: Mapping[Reply, Arrays]) -> Round:
        layout = self.sent.layout
        (model,) = layout.flatten([self.sent.arrays])
        sizes, claimed = self._sizes_of(valid)
        return Round(
            number=number,
            node_ids=tuple(reply.node_id for reply in valid),
            model=model,
            updates=layout.flatten(list(valid.values())).sub_(model),
            sizes=sizes,
            claimed=claimed,
            buffers=layout.named_buffers(self.sent.arrays),
            client_buffers=tuple(map(layout.named_buffers, valid.values())),
            network=self._network and self._network.taking(layout.named_shapes()),
            seed=self._seed,
        )

    def _shares(self, accepted: Mapping[Reply, Arrays], decision: Decision) -> list[Share]:
        sent, layout = self.sent, self.sent.layout
        (model,) = layout.flatten([sent.arrays])
        self._next_buffers = average_buffers(
            list(accepted.values()), decision.weights.numpy(), sent.arrays, layout
        )
        common = _encode_wide(self._next_buffers)
        if decision.update is not None:
            common |= _encode_wide(layout.unflatten(model + decision.update))
        scales: Sequence[float] = (
            [1] * len(accepted) if decision.scales is None else decision.scales.tolist()
        )

        shares = []
        for (reply, arrays), weight, scale in zip(
            accepted.items(), decision.weights.tolist(), scales, strict=True
        ):
            if scale == 1:
                changed = {key: arrays[key] for key in layout.shapes if arrays[key].itemsize < 4}
            else:
                changed = layout.unflatten(torch.lerp(model, layout.flatten([arrays])[0], scale))
            encoded = {**reply.arrays, **_encode_wide(changed), **common}
            shares.append(Share(reply, _plain(weight), {key: encoded[key] for key in sent.arrays}))
        return shares


def _encode_wide(arrays: Mapping[str, NDArray[Any]]) -> dict[str, bytes]:
    """Flower's arithmetic overflows on float16, truncates integers and fails on booleans."""
    return {
        key: encode(array.astype(np.result_type(array.dtype, np.float32), copy=False))
        for key, array in arrays.items()
    }


def _plain(weight: float) -> float:
    """Whole counts stay integers, as strategies expect them."""
    return int(weight) if weight.is_integer() else weight
