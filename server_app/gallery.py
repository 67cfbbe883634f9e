"""What a report can picture of a run: the defense's synthetic samples and the triggers."""

from dataclasses import replace

import torch
from torch import Tensor

from attacks.adversary import Adversary
from workloads.datasets import Dataset, Samples

_MOST = 40


def gallery(synthetic: Tensor | None, adversary: Adversary, dataset: Dataset) -> dict[str, Tensor]:
    """Batches of inputs from 0 for black to 1 for white. None shows a real sample."""
    classes = torch.arange(dataset.num_classes)
    grey = ((dataset.black + dataset.white) / 2).expand(len(classes), *dataset.input_shape)
    blank = replace(dataset, test=Samples(grey.to(dataset.test.inputs.dtype), classes))
    batches = {
        f"trigger.{name}": test.inputs[:1] for name, test in adversary.backdoor_tests(blank).items()
    }
    if synthetic is not None:
        batches["synthetic"] = synthetic[:_MOST].cpu()
    spread = (dataset.white - dataset.black).clamp_min(1e-12)
    return {name: ((batch - dataset.black) / spread).float() for name, batch in batches.items()}
