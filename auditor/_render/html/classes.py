"""Results for each predicted class, with the words that each method highlights most."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from auditor._render.heatmaps import percents
from auditor._render.html.tables import Tables
from auditor._render.interim import Row
from auditor._stats import intervals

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
    low, high = intervals.mean_interval(wins, (0.0, 1.0), [len(wins)]) if len(wins) else (None, None)
    rate = {"value": float(wins.mean()) if len(wins) else None, "low": low, "high": high, "n": len(wins)}
    return {"method": method, "rate": rate, "words": top_words(tables, method, examples)}


def top_words(tables: Tables, method: str, examples: list[Row]) -> list[tuple[str, int, int]]:
    """Each word, the examples where it is in the top tenth and speaks for the prediction, and those that have it.

    Ranked by the excess over chance, or the commonest words would head every list.
    """
    highlighted: Counter[str] = Counter()
    present: Counter[str] = Counter()
    by_chance: dict[str, float] = defaultdict(float)
    for example in examples:
        scores, words = tables.scores(example["row"], method), tables.units(example["row"])
        if scores is None or example["text"] is None:
            continue
        spelled, levels = [word["text"].lower() for word in words], percents(scores)
        top = [at for at in np.argsort(-scores, kind="stable")[: -(-len(scores) // 10)] if levels[at] > 0]
        highlighted.update({spelled[at] for at in top})
        for word, copies in Counter(spelled).items():
            present[word] += 1
            by_chance[word] += 1 - (1 - len(top) / len(scores)) ** copies
    ranked = sorted(highlighted, key=lambda word: (by_chance[word] - highlighted[word], word))
    return [(word, highlighted[word], present[word]) for word in ranked[:_MOST_WORDS]]
