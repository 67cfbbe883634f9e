"""Turns a defense's decision back into replies for the inner strategy."""

from collections.abc import Mapping

import numpy as np
import torch

from strategies.replies.broadcast import Broadcast
from strategies.replies.codec import encode
from strategies.replies.layout import Arrays
from strategies.replies.reply import Reply, Share
from strategies.round import Decision


def rebuild(
    accepted: Mapping[Reply, Arrays], decision: Decision, buffers: Arrays, sent: Broadcast
) -> list[Share]:
    """One share for each accepted reply. All carry `buffers`; unchanged bytes are reused."""
    layout, model = sent.layout, sent.parameters
    common = _encode_wide(buffers)
    if decision.update is not None:
        common |= _encode_wide(layout.unflatten(model + decision.update))
    scales = [1.0] * len(accepted) if decision.scales is None else decision.scales.tolist()

    shares = []
    for (reply, arrays), weight, scale in zip(
        accepted.items(), decision.weights.tolist(), scales, strict=True
    ):
        if scale == 1:
            changed = {key: arrays[key] for key in layout.shapes if arrays[key].itemsize < 4}
        else:
            changed = layout.unflatten(torch.lerp(model, layout.flatten([arrays])[0], scale))
        shares.append(share_of(reply, weight, sent, _encode_wide(changed) | common))
    return shares


def share_of(
    reply: Reply, weight: float, sent: Broadcast | None, changed: Mapping[str, bytes] | None = None
) -> Share:
    """Arrays come in the global model's order, and whole counts stay integers."""
    arrays = {**reply.arrays, **(changed or {})}
    ordered = {key: arrays[key] for key in sent.arrays} if sent else {}
    return Share(reply, int(weight) if weight == int(weight) else weight, ordered)


def _encode_wide(arrays: Arrays) -> dict[str, bytes]:
    """Flower's arithmetic overflows on float16, truncates integers and fails on booleans."""
    return {
        key: encode(array.astype(np.result_type(array.dtype, np.float32), copy=False))
        for key, array in arrays.items()
    }
