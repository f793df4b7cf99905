"""Results for each predicted class, with the words that each method highlights most."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from auditor import _stats
from auditor._judge import Row
from auditor._render.heatmaps import percents
from auditor._render.html.tables import Tables

MOST_CLASSES = 30
_MOST_WORDS = 6


def by_class(tables: Tables) -> dict[str, Any]:
    has_classes = tables.report.run["model"]["task"] not in ("score", "span")
    members: dict[str, list[Row]] = defaultdict(list)
    for example in tables.audited if tables.methods else ():
        members[example["prediction"] if has_classes else "All examples"].append(example)
    common = sorted(members, key=lambda name: (-len(members[name]), name))
    groups = [
        {
            "name": name,
            "examples": len(members[name]),
            "lines": [_line(tables, method, members[name]) for method in tables.methods],
        }
        for name in common[:MOST_CLASSES]
    ]
    return {"groups": groups, "left_out": len(common) - len(groups), "has_classes": has_classes}


def _line(tables: Tables, method: str, examples: list[Row]) -> dict[str, Any]:
    rates = tables.values("erasure", method, "win_rate")
    wins = np.array([rates[example["row"]] for example in examples if example["row"] in rates])
    low, high = _stats.betting_interval(wins, (0.0, 1.0), [len(wins)]) if len(wins) else (None, None)
    rate = {"value": float(wins.mean()) if len(wins) else None, "low": low, "high": high, "n": len(wins)}
    return {"method": method, "rate": rate, "words": top_words(tables, method, examples)}


def top_words(tables: Tables, method: str, examples: list[Row]) -> list[tuple[str, int]]:
    """In how many examples each word is among the top tenth, and speaks for the prediction."""
    counts: Counter[str] = Counter()
    for example in examples:
        scores, units = tables.scores(example["row"], method), tables.units(example["row"])
        if scores is not None:
            levels = percents(scores)
            top = np.argsort(-scores, kind="stable")[: -(-len(scores) // 10)]
            counts.update({units[at]["text"].lower() for at in top if levels[at] > 0 and units[at]["text"]})
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_WORDS]
