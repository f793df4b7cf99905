"""Matches the labels in a file to a model's classes. Any match that is not by name is reported."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from auditor._util.wording import counted

_NO_LABEL = frozenset(["-", "-1", "?", "nan", "n/a", "na", "none", "null", "#n/a"])
_TRUTH = {"false": 0, "no": 0, "true": 1, "yes": 1}
# Numbers mean nothing without their scheme, so more strays than this suggest that it is another one.
_MOST_STRAY_NUMBERS = 0.05


class NamedLabel(str):
    """A label that the file stores as a number, with the name that the file gives that number."""

    number: int

    @classmethod
    def of(cls, name: str, number: int) -> "NamedLabel":
        label = cls(name)
        label.number = number
        return label


def label_text(label: Any) -> str | None:
    """One spelling for 1, 1.0, "1" and "__label__1"; None for no label."""
    if isinstance(label, list | tuple):
        return ", ".join(text for item in label if (text := label_text(item))) or None
    if label is None or label != label:
        return None
    text = str(label).lower() if isinstance(label, bool) else str(label).strip().removeprefix("__label__")
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub("[\ud800-\udfff]", "\ufffd", text))
    if re.fullmatch(r"-?\d(\.\d+)?[eE]\+0\d", text):  # as NumPy saves a whole number
        text = str(float(text))
    return re.sub(r"^\+?(-?\d+)(\.0*)?$", r"\1", text) or None


def folded(text: str) -> str:
    """One spelling for "Not Spam", "not_spam" and "NOT-SPAM."."""
    text = unicodedata.normalize("NFKC", label_text(text) or "").casefold()
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", " ", re.sub(r"(?<=\w)\.$", "", text))


def means_no_label(text: str) -> bool:
    """Whether data sets use this to mark a record as unlabelled. It may still be a class of some model."""
    return folded(text) in _NO_LABEL


@dataclass(frozen=True)
class LabelMatch:
    classes: dict[str, int]  # by `label_text`; empty if the labels could not be matched
    note: str | None = None

    def class_of(self, label: Any) -> int | None:
        return self.classes.get(label_text(label) or "")


def match_labels(
    labels: Iterable[Any], classes: Sequence[str], column: str | None = None, rows: Sequence[int] = ()
) -> LabelMatch:
    """The note never quotes a label that is no class. It points to it, by `column` and by each label's row."""
    counts: Counter[str] = Counter()
    stored: dict[str, int] = {}
    first_rows: dict[str, int] = {}
    for at, label in enumerate(labels):
        if text := label_text(label):
            counts[text] += 1
            if rows:
                first_rows[text] = min(rows[at], first_rows.get(text, rows[at]))
            if isinstance(label, NamedLabel):
                stored[text] = label.number
    by_name = _by_name(counts, classes)
    real = Counter({text: count for text, count in counts.items() if text in by_name or not means_no_label(text)})
    if not real:
        return LabelMatch({}, "Every record is marked as unlabelled, so there is no accuracy." if counts else None)
    named = "labels" if column is None else f"labels in '{column}'"

    def tally(texts: Collection[str]) -> str:
        where = f", as in record {min(first_rows[text] for text in texts):,}" if rows else ""
        total = sum(counts[text] for text in texts)
        return f"{total:,} of the {counted(counts.total(), 'label')} looked at ({len(texts):,} distinct{where})"

    def account(how: str | None, matched: dict[str, int]) -> LabelMatch:
        sentences = []
        if how:
            ordered = sorted(matched, key=lambda text: (matched[text], text))
            pairs = [f"{text} = {classes[matched[text]]}" for text in ordered]
            sentences.append(f"Labels were matched to classes {how}: {_some(pairs)}.")
        if left := [text for text in counts if text not in matched]:
            sentences.append(f"Accuracy leaves out {named} that are no class of the model: {tally(left)}.")
        return LabelMatch(matched, " ".join(sentences) or None)

    if _names_suffice(by_name, real, classes) and not _shortened(real, classes, by_name):
        return account(None, by_name)
    if matched := _by_meaning(real, classes, by_name):
        return account("by meaning", matched)
    if matched := _by_position(counts, real, classes, stored, by_name):
        return account("by the order of the model's outputs", matched)
    return LabelMatch(
        {},
        f"The {named} do not match the model's classes ({_some(classes)}), so there is no accuracy: {tally(real)}. "
        "Name the classes with --labels, or another column with --label-field.",
    )


def _some(texts: Sequence[str]) -> str:
    return ", ".join(texts[:5]) + (", ..." if len(texts) > 5 else "")


def _number(text: str) -> int | None:
    match = re.fullmatch(r"(?:(?:label|class) ?)?(-?\d{1,9})", folded(text))
    return int(match[1]) if match else None


def _unique(texts: Iterable[str], spellings: Sequence[object], spell: Callable[[str], object]) -> dict[str, int]:
    times = Counter(spellings)
    places = {spelling: number for number, spelling in enumerate(spellings) if times[spelling] == 1}
    return {text: places[spell(text)] for text in texts if spell(text) is not None and spell(text) in places}


def _by_name(texts: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    loosely = _unique(texts, [folded(name) for name in classes], folded)
    return loosely | _unique(texts, [label_text(name) for name in classes], str)


def _share(matched: Iterable[str], counts: Counter[str]) -> float:
    return sum(counts[text] for text in matched) / counts.total()


def _names_suffice(matched: dict[str, int], real: Counter[str], classes: Sequence[str]) -> bool:
    if not matched:
        return False
    if all(_number(text) is not None for text in matched):
        # Labels 0 to 4 against classes named 1 to 5 overlap by accident.
        strays = [text for text in real if text not in matched and _number(text) is not None]
        shifted = bool(strays) and len(real) == len(classes)
        return not shifted and _share(matched, real) >= 1 - _MOST_STRAY_NUMBERS
    return _share(matched, real) >= 0.5 or len(set(matched.values())) == len(classes)


def _shortened(texts: Iterable[str], classes: Sequence[str], by_name: dict[str, int]) -> dict[str, int]:
    """Matches "pos" with "positive", either way round, where only one class fits."""
    words = {number: folded(name) for number, name in enumerate(classes) if folded(name).isalpha()}
    matched = {}
    for text in texts:
        if text not in by_name and (word := folded(text)).isalpha():
            fits = [
                n
                for n, name in words.items()
                if min(len(word), len(name)) >= 3 and (name.startswith(word) or word.startswith(name))
            ]
            # A longer word beside the class's own name is another class: "sports" and "sportswear".
            if len(fits) == 1 and (len(word) < len(words[fits[0]]) or fits[0] not in by_name.values()):
                matched[text] = fits[0]
    return matched


def _by_meaning(real: Counter[str], classes: Sequence[str], by_name: dict[str, int]) -> dict[str, int]:
    if shortened := _shortened(real, classes, by_name):
        return by_name | shortened if _names_suffice(by_name | shortened, real, classes) else {}

    def value(text: str) -> int | None:
        counting = re.fullmatch(r"(\d{1,2}) stars?", folded(text))
        return int(counting[1]) if counting else _TRUTH.get(folded(text), _number(text))

    if all(_number(name) is not None for name in classes) and not any(folded(text) in _TRUTH for text in real):
        return {}
    matched = _unique(real, [value(name) for name in classes], value)
    if any(folded(text) in _TRUTH for text in matched) and len(classes) != 2:
        return {}
    return matched if _names_suffice(matched, real, classes) else {}


def _by_position(
    counts: Counter[str], real: Counter[str], classes: Sequence[str], stored: dict[str, int], by_name: dict[str, int]
) -> dict[str, int]:
    if any(text in stored and stored[text] != number for text, number in by_name.items()):
        return {}  # the file orders a class that both know differently from the model

    def number(text: str) -> int | None:
        truth = _TRUTH.get(folded(text)) if len(classes) == 2 else None
        return stored.get(text, truth if truth is not None else _number(text))

    numbers = {text: found for text in counts if (found := number(text)) is not None}
    values = sorted(set(numbers.values()))
    if values not in ([-1, 1], [-1, 0, 1]) or len(values) != len(classes):  # otherwise -1 is no label
        values = [value for value in values if value != -1]
    size = len(classes)
    if len(values) == size and not stored and (values[-1] - values[0] < 2 * size + 1):
        order = values
    elif size in values and 0 not in values and values[-1] == size and not stored:
        order = list(range(1, size + 1))
    else:
        order = list(range(size))
    places = {value: place for place, value in enumerate(order)}
    matched = {text: places[value] for text, value in numbers.items() if value in places}
    return matched if _share(set(matched) & set(real), real) >= 1 - _MOST_STRAY_NUMBERS else {}
