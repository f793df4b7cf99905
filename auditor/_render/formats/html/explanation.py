"""What the scripts of `auditor explain`'s page read."""

from base64 import b64encode
from typing import Any

import numpy as np

from auditor._render.heatmaps import Explanation, HeadWeights, packed_heatmap
from auditor._render.plain_text import inert
from auditor._render.views.sources import packed_sources
from auditor._render.views.text import marked_units, passages

_FULL_WEIGHT = 2**16 - 1


def page_data(shown: Explanation) -> dict[str, Any]:
    of_words = {
        "passages": passages([shown.text, shown.pair], shown.units),
        "marked": marked_units(shown.units, shown.target_span, shown.answer),
        "truncated": shown.truncated,
        "methods": [
            {"name": heatmap.method, "signed": heatmap.signed, "heatmap": packed_heatmap(np.array(heatmap.scores))}
            for heatmap in shown.heatmaps
        ],
        "heads": shown.heads and _heads(shown.heads),
    }
    if not shown.statements:
        return of_words
    statements = [
        {"text": inert(each.text), "cited": each.cited, "from_memory": each.from_memory}
        | {"heatmaps": [packed_heatmap(own.get(heatmap.method)) for heatmap in shown.heatmaps]}
        for each in shown.statements
        for own in [{heatmap.method: np.array(heatmap.scores) for heatmap in each.heatmaps}]
    ]
    return of_words | packed_sources(shown.pair, shown.text, shown.documents, shown.units) | {"statements": statements}


def _heads(heads: HeadWeights) -> dict[str, Any]:
    return {
        "tokens": [vars(token) for token in heads.tokens],
        "layers": [
            {"heads": len(weights), "weights": b64encode(_two_bytes(weights).tobytes()).decode()}
            for weights in heads.layers
        ],
    }


def _two_bytes(weights: np.ndarray) -> np.ndarray:
    return np.round(np.nan_to_num(weights).clip(0, 1) * _FULL_WEIGHT).astype("<u2")
