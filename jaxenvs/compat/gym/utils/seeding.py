"""Generators that give the numbers of Gym 0.21 for the same seed."""

import hashlib
import secrets

import numpy as np

from jaxenvs.core.checks import check_count


def np_random(seed: int | None = None) -> tuple[np.random.RandomState, int]:
    """A generator and its seed. It starts from the first 64 bits of the seed's SHA-512."""
    seed = secrets.randbits(64) if seed is None else seed
    check_count("seed", seed, least=0)
    seed = int(seed) % 2**64
    words = np.frombuffer(hashlib.sha512(str(seed).encode()).digest(), "<u4", count=2)
    return np.random.RandomState(words), seed
