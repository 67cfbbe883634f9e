"""A model that holds its run back while $GATE_FOLDER has $GATE_RUNS finished ones."""

import os
import time
from pathlib import Path

from torch import nn


def net(shape, classes):
    if folder := os.environ.get("GATE_FOLDER"):
        while len(list(Path(folder).glob("runs/*/summary.json"))) >= int(os.environ["GATE_RUNS"]):
            time.sleep(0.1)
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 16), nn.ReLU(), nn.Linear(16, classes))
