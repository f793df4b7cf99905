"""What the scripts of `auditor explain`'s page read."""

from base64 import b64encode
from typing import Any

import numpy as np

from auditor._render.heatmaps import Explanation, HeadWeights, packed_heatmap
from auditor._render.views.text import marked_units, passages

_FULL_WEIGHT = 2**16 - 1


def page_data(shown: Explanation) -> dict[str, Any]:
    return {
        "passages": passages([shown.text, shown.pair], shown.units),
        "marked": marked_units(shown.units, shown.target_span, shown.answer),
        "truncated": shown.truncated,
        "methods": [
            {"name": heatmap.method, "signed": heatmap.signed, "heatmap": packed_heatmap(np.array(heatmap.scores))}
            for heatmap in shown.heatmaps
        ],
        "heads": shown.heads and _heads(shown.heads),
    }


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
