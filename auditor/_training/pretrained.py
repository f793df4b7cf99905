"""Fits pretrained word vectors to a model's vocabulary, width and scale."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from auditor._nets.pooled import EMBEDDING_STD, PooledSettings
from auditor._nets.vocabulary import RESERVED
from auditor._util.errors import AuditError
from auditor._util.progress import Progress


@dataclass(frozen=True)
class VectorSource:
    name: str
    look_up: Callable[[Sequence[str]], Mapping[str, np.ndarray]]  # leaves out the words that it lacks


@dataclass(frozen=True)
class StartingVectors:
    ids: Tensor
    vectors: Tensor


def starting_vectors(
    source: VectorSource,
    words: Sequence[str],
    text: Tensor,
    size: int | None,
    progress: Progress,
    usual_size: int = PooledSettings.embedding_size,
) -> StartingVectors:
    """`text` holds the ids of all the training text."""
    ordinary = words[len(RESERVED) :]
    found = source.look_up(ordinary)
    ids = torch.tensor([number for number, word in enumerate(words) if word in found])
    vectors = np.array([found[words[number]] for number in ids], dtype=np.float64)
    if len(vectors) < 2 or (vectors == vectors[0]).all():
        raise AuditError(
            f"{source.name} has no distinct vectors for the training data's words. "
            "Give --embeddings vectors for the data's language, or leave it out.",
            quote=", ".join(ordinary[:3]),
        )
    width = vectors.shape[1]
    if size is not None and size > width:
        raise AuditError(
            f"{source.name} has {width} numbers per word, fewer than --embedding-size {size}. "
            "Lower that, or leave it out."
        )
    size = size or min(width, usual_size)
    covered = torch.isin(text, ids).double().mean()
    progress.say(
        f"{source.name}: vectors for {len(ids)} of the vocabulary's {len(ordinary)} words, which make up "
        f"{covered:.1%} of the training text."
        + (" The others start at random." if len(ids) < len(ordinary) else "")
        + (f" Reduced from {width} numbers to {size}." if size < width else "")
    )
    return StartingVectors(ids, torch.from_numpy(fitted(vectors, size)).float())


def fitted(vectors: np.ndarray, size: int) -> np.ndarray:
    """Centred, cut to the first `size` principal components, and scaled like a random start."""
    centred = vectors - vectors.mean(0)
    if size < centred.shape[1]:
        _, directions = np.linalg.eigh(centred.T @ centred)
        centred = centred @ directions[:, ::-1][:, :size]
    return centred * (EMBEDDING_STD / centred.std())
