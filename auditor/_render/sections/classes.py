"""Results for each predicted class, with the words that each method highlights most."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from auditor._render.heatmaps import percents
from auditor._results.attributions import Attributions, Row
from auditor._results.win_rates import WinRate, win_rate

_MOST_CLASSES = 30
_MOST_WORDS = 6


@dataclass(frozen=True)
class ClassLine:
    method: str
    rate: WinRate
    words: list[tuple[str, int, int]]  # see `top_words`


@dataclass(frozen=True)
class Group:
    name: str
    examples: int
    lines: list[ClassLine]


@dataclass(frozen=True)
class Classes:
    groups: list[Group]  # the commonest first
    left_out: int
    has_classes: bool  # else all examples are one group


def by_class(heatmaps: Attributions) -> Classes:
    has_classes = heatmaps.results.info.terms.predicts_class
    members: dict[str, list[Row]] = defaultdict(list)
    for example in heatmaps.examples if heatmaps.methods else ():
        members[example["prediction"] if has_classes else "All examples"].append(example)
    common = sorted(members, key=lambda name: (-len(members[name]), name))
    groups = [_group(heatmaps, name, members[name]) for name in common[:_MOST_CLASSES]]
    return Classes(groups, len(common) - len(groups), has_classes)


def _group(heatmaps: Attributions, name: str, examples: list[Row]) -> Group:
    rows = [example["row"] for example in examples]
    lines = [
        ClassLine(method, win_rate(heatmaps.results, method, rows), top_words(heatmaps, method, examples))
        for method in heatmaps.methods
    ]
    return Group(name, len(examples), lines)


def top_words(heatmaps: Attributions, method: str, examples: list[Row]) -> list[tuple[str, int, int]]:
    """Each word, the examples where it is in the top tenth and speaks for the prediction, and those that have it.

    Ranked by the excess over chance, or the commonest words would head every list.
    """
    highlighted: Counter[str] = Counter()
    present: Counter[str] = Counter()
    by_chance: dict[str, float] = defaultdict(float)
    for example in examples:
        scores, words = heatmaps.scores(example["row"], method), heatmaps.units(example["row"])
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
