"""Audits planted subjects as a user would, through `auditor.wrap` and `auditor.audit`."""

import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import auditor
from validation.texts import IDS, IS_CUE
from validation.zoo import Kind


def generator(name: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def audits(kind: Kind, seed: int, hidings: tuple[str, ...] = ("delete",)) -> Iterator[auditor.Report]:
    """One report for each way of hiding, on the same model and texts. The seed draws both."""
    rng = generator(kind.name, seed)
    model, records = kind.build(rng), kind.texts.records(rng)
    with TemporaryDirectory() as folder:
        options: dict[str, Any] = {"methods": ["attention"], "checks": ["erasure", "permutation"]}
        if kind.heatmap:
            path = Path(folder) / "heatmaps.jsonl"
            _write_heatmaps(path, kind, records, rng)
            options = {"methods": ["custom"], "require": ["custom"], "checks": ["erasure"], "attributions": path}
        for hide in hidings:
            yield auditor.audit(model, records, seed=seed, hide=hide, device="cpu", **options)


def _write_heatmaps(path: Path, kind: Kind, records: list[dict[str, Any]], rng: np.random.Generator) -> None:
    assert kind.heatmap
    with path.open("w") as file:
        for row, record in enumerate(records, 1):
            words = list(re.finditer(r"\S+", record["text"]))
            scores = kind.heatmap(IS_CUE[[IDS[word[0]] for word in words]], rng)
            for word, score in zip(words, scores.tolist(), strict=True):
                print(json.dumps({"row": row, "start": word.start(), "end": word.end(), "score": score}), file=file)
