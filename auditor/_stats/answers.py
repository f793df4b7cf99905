"""How close an extracted answer is to a given one, as SQuAD scores it (Rajpurkar et al. 2016)."""

import re
import string
from collections import Counter
from collections.abc import Iterator
from typing import Any

import regex

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")
_WORD = regex.compile(r"\p{Han}|[^\s\p{Han}]+")  # Chinese has no spaces to split at


def answers_in(label: Any) -> Iterator[str]:
    """The texts in a label, which may be one answer, a list, or SQuAD's dicts."""
    if isinstance(label, dict):
        yield from answers_in(label["text"] if "text" in label else list(label.values()))
    elif isinstance(label, list):
        for item in label:
            yield from answers_in(item)
    elif isinstance(label, str):
        yield label


def is_exact_match(one: str, other: str) -> bool:
    return _words(one) == _words(other)


def answer_f1(one: str, other: str) -> float:
    first, second = Counter(_words(one)), Counter(_words(other))
    return 2 * (first & second).total() / (first.total() + second.total()) if first or second else 1.0


def _words(text: str) -> list[str]:
    return _WORD.findall(_ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)))
