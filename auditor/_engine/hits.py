"""Whether each explained prediction is right, for the tasks that have no accuracy, and how often chance would be."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from auditor._core.model import Example
from auditor._data.labels import match_labels
from auditor._util.words import word_spans

Hits = tuple[list[bool], float]
_ALWAYS_ON = 0.9


def of_labels(examples: Sequence[Example], labels: Sequence[str]) -> Hits:
    """The most probable label is one of the record's."""
    given = [_items(example.record.label) for example in examples]
    if all(len(items) == len(labels) and set(items) <= {0, 1} for items in given):  # a flag for each label
        truths = [{label for label, flag in zip(labels, items, strict=True) if flag} for items in given]
    else:
        match = match_labels([item for items in given for item in items], labels)
        truths = [{labels[at] for item in items if (at := match.class_of(item)) is not None} for items in given]
    counts = Counter(label for truth in truths for label in truth)
    # A label that nearly every record has is right whatever the model reads.
    telling = [
        (example.prediction, truth)
        for example, truth in zip(examples, truths, strict=True)
        if truth and counts[example.prediction] <= _ALWAYS_ON * len(truths)
    ]
    counts = Counter(label for _, truth in telling for label in truth)
    chance = sum(counts[predicted] for predicted, _ in telling) / max(1, len(telling)) ** 2
    return [predicted in truth for predicted, truth in telling], chance


def of_tags(examples: Sequence[Example], labels: Sequence[str]) -> Hits:
    """The first word of the explained entity is tagged as one of that kind."""
    listed = (example for example in examples if isinstance(example.record.label, list))
    tagged = [example for example in listed if len(example.record.label) == len(example.record.text.split())]
    match = match_labels([tag for example in tagged for tag in _items(example.record.label)], labels)
    hits, chances = [], []
    for example in tagged if match.classes else ():
        assert example.target_span is not None
        kinds = [at if (at := match.class_of(tag)) is None else _kind(labels[at]) for tag in example.record.label]
        word = len(example.record.text[: example.target_span[0] + 1].split()) - 1
        hits.append(kinds[word] == _kind(example.prediction))
        chances.append(kinds.count(_kind(example.prediction)) / len(kinds))
    return hits, sum(chances) / max(1, len(chances))


def of_answers(examples: Sequence[Example], labels: Sequence[str]) -> Hits:
    """The answer shares half of its words with a given one (F1). Chance is near 0."""
    hits = []
    for example in examples:
        texts = example.record.texts
        if answers := [each for each in _strings(example.record.label) if any(each in text for text in texts)]:
            hits.append(max(_f1(example.prediction, answer) for answer in answers) >= 0.5)
    return hits, 0.0


HITS: dict[str, Callable[[Sequence[Example], Sequence[str]], Hits]] = {
    "multi-label": of_labels,
    "tokens": of_tags,
    "span": of_answers,
}


def _items(label: Any) -> list[Any]:
    return [item for item in (label if isinstance(label, list) else [label]) if isinstance(item, str | int | float)]


def _kind(tag: str) -> str:
    return re.sub(r"^[BIESLU][-_]", "", tag)


def _strings(label: Any) -> Iterator[str]:
    if isinstance(label, dict | list):
        for item in label.values() if isinstance(label, dict) else label:
            yield from _strings(item)
    elif isinstance(label, str):
        yield label


def _f1(one: str, other: str) -> float:
    words = [Counter(text[start:end].lower() for start, end in word_spans(text)) for text in (one, other)]
    return 2 * (words[0] & words[1]).total() / max(1, words[0].total() + words[1].total())
