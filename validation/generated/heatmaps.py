"""A design's supplied heatmaps, painted from the part that each word plays, and their file for `--attributions`."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from validation.generated.corpus import DECOY, FILLER, GLARE, ROLE_OF, WORDS, Corpus
from validation.generated.design import Design

_LETTERS = np.array([len(word) for word in WORDS])


def paint(design: Design, corpus: Corpus, rng: np.random.Generator) -> np.ndarray:
    shape, roles = corpus.ids.shape, ROLE_OF[corpus.ids]
    noise = rng.uniform(0.01, 0.1)
    idle, lit = rng.uniform(-noise if design.signed else 0, noise, shape), rng.uniform(0.8, 1, shape)
    overruled = corpus.cues & ~corpus.deciding
    scores = np.select(
        [corpus.deciding, overruled, roles == DECOY, roles == GLARE],
        [lit, (-0.5 if design.signed else 0.5) * lit, design.decoy_brightness * lit, rng.uniform(15, 60) * lit],
        idle,
    )
    if design.fault == "dark":
        if design.override_share:  # it shows the cues, as if nothing had overruled them
            instead = np.where(overruled, lit, np.where(corpus.deciding, 0.5 * idle, scores))
        elif design.darkening == "elsewhere":
            chosen = (rng.random(shape) * (roles == FILLER)).argsort(1).argsort(1) >= shape[1] - design.cues
            instead = np.where(chosen & (roles == FILLER), lit, np.where(corpus.deciding, 0.5 * idle, scores))
        else:
            instead = np.ones(shape) if design.darkening == "flat" else 1 - scores
        scores = np.where(corpus.is_faulty[:, None], instead, scores)
    return scores * corpus.present


def write(path: Path, corpus: Corpus, scores: np.ndarray) -> None:
    letters, present = _LETTERS[corpus.ids], corpus.present
    ends = (letters + 1).cumsum(1) - 1
    columns = {"row": present.nonzero()[0] + 1, "start": (ends - letters)[present], "end": ends[present]}
    pq.write_table(pa.table(columns | {"score": scores[present]}), path)
