"""Randomness that depends on the seed, the content and the purpose, and on nothing else."""

import hashlib

import numpy as np


def digest(*parts: object) -> bytes:
    return hashlib.blake2b("\x1f".join(map(str, parts)).encode(), digest_size=16).digest()


def generator(seed: int, key: str, purpose: str) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(digest(seed, key, purpose)))
