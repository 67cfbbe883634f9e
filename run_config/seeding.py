"""Random streams that depend on the seed and their purpose, and on nothing else."""

from zlib import crc32

import numpy as np


def random_stream(seed: int, purpose: str, round: int = 0, client: int = 0) -> np.random.Generator:
    return np.random.default_rng([crc32(purpose.encode()), round, client, seed])
