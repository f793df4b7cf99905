"""Heatmaps as shap, LIME and Captum return them. Each is known by its attributes, so none is imported."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from auditor._data import names
from auditor._data.cells import encodable
from auditor._data.heatmaps.heatmaps import Caption, Claim, ClassName, TokenScores
from auditor._data.labels import NamedLabel
from auditor._util.errors import AuditError

_SHAPS_OWN_NAME = re.compile(r"Output (\d+)")


def read_objects(source: Any, name: str) -> list[TokenScores]:
    """One heatmap for each item, or for each row of an array."""
    if _is_shap(source) or hasattr(source, "local_exp"):
        source = [source]
    elif hasattr(source, "shape"):
        source = list(source) if len(source.shape) > 1 else [source]
    elif isinstance(source, tuple) and len(source) == 1 and len(getattr(source[0], "shape", ())) > 1:
        source = list(source[0])  # Captum wraps a batch in a tuple
    entries: list[TokenScores] = []
    for item in source:
        where = f"{name}, item {len(entries) + 1}"
        entries += _of_shap(item, where) if _is_shap(item) else [_of_item(item, where)]
    return entries


def is_entry(item: Any) -> bool:
    """Whether it is a line of a table, and not one text's scores by word."""
    if not isinstance(item, Mapping):
        return False
    cells = {names.plain_name(key): value for key, value in item.items()}
    return not all(isinstance(value, Real) for value in cells.values()) or {"row", "start", "end"} <= set(cells)


def numbers_in(given: Any, where: str) -> np.ndarray:
    try:
        numbers = np.array(_plain(given), dtype=float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(np.nan)
    if not numbers.ndim or not np.isfinite(numbers).all():
        raise AuditError(f"{where}: scores must be a list of finite numbers. Fix them, or leave out that record.")
    return numbers[0] if numbers.ndim > 1 and len(numbers) == 1 else numbers  # a batch of one


def tokens_in(given: Any, where: str) -> list[str] | None:
    """None for ids, which stand for the model's own tokens."""
    tokens = _plain(given)
    tokens = tokens[0] if isinstance(tokens, list) and len(tokens) == 1 and isinstance(tokens[0], list) else tokens
    if isinstance(tokens, list) and all(isinstance(token, str) for token in tokens):
        return [encodable(token) for token in tokens]
    if isinstance(tokens, list) and all(isinstance(token, int) for token in tokens):
        return None
    raise AuditError(f"{where}: tokens must be a list of strings. Give one for each score.")


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # an array, or a tensor on any device
        value = value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _of_item(item: Any, where: str) -> TokenScores:
    if hasattr(item, "local_exp"):
        return _of_lime(item, where)
    if hasattr(item, "word_attributions"):
        return _of_captum(item, where)
    parts = _plain(list(item.items()) if isinstance(item, Mapping) else item)
    if not isinstance(parts, list):
        raise AuditError(
            f"{where} is a {type(item).__name__}. Give, for each record, a shap or LIME explanation, "
            "its tokens with their scores, or a score for each of the model's tokens."
        )
    if all(isinstance(part, list) and len(part) == 2 and _is_scored_word(*part) for part in parts):
        parts = [[word for word, _ in parts], [score for _, score in parts]]
    if len(parts) == 2 and isinstance(parts[0], list) and all(isinstance(token, str) for token in parts[0]):
        return TokenScores(tokens_in(parts[0], where), {None: numbers_in(parts[1], where)})
    return TokenScores(None, {None: numbers_in(parts, where)})


def _is_scored_word(word: Any, score: Any) -> bool:
    return isinstance(word, str) and isinstance(score, Real)


def _of_captum(record: Any, where: str) -> TokenScores:
    def class_of(shown: Any) -> ClassName | None:
        shown = _plain(shown)
        shown = shown[0] if isinstance(shown, list) and len(shown) == 1 else shown
        return int(shown) if isinstance(shown, int) else Caption(shown) if isinstance(shown, str) else None

    scores = {class_of(record.attr_class): numbers_in(record.word_attributions, where)}
    return TokenScores(tokens_in(record.raw_input_ids, where), scores, claim=Claim(class_of(record.pred_class)))


def _of_lime(explanation: Any, where: str) -> TokenScores:
    text = getattr(explanation.domain_mapper, "indexed_string", None)
    if text is None:
        raise AuditError(f"{where} is a LIME explanation, but not of a text. Make it with LimeTextExplainer.")
    given = explanation.class_names

    def class_of(number: int) -> ClassName:
        is_named = number < len(given) and str(given[number]) != str(number)
        return NamedLabel.of(str(given[number]), number) if is_named else number

    scores: dict[ClassName | None, np.ndarray] = {}
    for number, weights in explanation.local_exp.items():
        scores[class_of(int(number))] = own = np.zeros(len(text.as_list))
        for word, weight in weights:
            own[text.positions[word]] = weight  # every place of that word, unless bow=False
        numbers_in(own, where)
    claim = Claim(outputs={class_of(number): float(value) for number, value in enumerate(explanation.predict_proba)})
    return TokenScores(tokens_in(list(text.as_list), where), scores, claim=claim)


def _is_shap(item: Any) -> bool:
    return hasattr(item, "base_values") and hasattr(item, "op_history")


def _of_shap(explanation: Any, where: str) -> Iterator[TokenScores]:
    values, data, bases = explanation.values, explanation.data, explanation.base_values
    outputs, features = _plain(explanation.output_names), _plain(explanation.feature_names)
    if data is None:
        raise AuditError(f"{where} is a shap.Explanation with no `data`. Pass it as the explainer returned it.")
    if not hasattr(data, "toarray") and len(data) and np.ndim(data[0]) == 0:  # of one text
        values, data, bases = [values], [data], [bases]
    is_by_text = isinstance(outputs, list) and any(isinstance(each, list) for each in outputs)
    # One output of several was sliced out, so that "Output 1" is its place among them.
    was_sliced = any(len(step.prev_shape) == 3 and step.prev_shape[-1] != 1 for step in explanation.op_history)
    for number in range(len(values)):
        own = np.array(_plain(values[number]), dtype=float).reshape(
            len(values[number]), -1 if len(values[number]) else 1
        )
        classes = _shaps_classes(outputs[number] if is_by_text else outputs, own.shape[1], was_sliced)
        tokens, kept = _shaps_tokens(data[number], features, where)
        scores = {name: numbers_in(own[kept, column], where) for column, name in enumerate(classes)}
        base = None if bases is None else bases[number] if np.ndim(bases) else bases
        totals = {} if base is None else dict(zip(classes, (own.sum(0) + base).tolist(), strict=False))
        yield TokenScores(tokens, scores, claim=Claim(outputs=totals))


def _shaps_classes(given: Any, count: int, was_sliced: bool) -> list[ClassName | None]:
    listed = [str(name) for name in given] if isinstance(given, list) else [] if given is None else [str(given)]
    if len(listed) != count:
        return [*range(count)] if count > 1 else [None]
    numbers = [_SHAPS_OWN_NAME.fullmatch(name) for name in listed]
    if count == 1:
        return [listed[0] if not numbers[0] else int(numbers[0][1]) if was_sliced else None]
    return [int(found[1]) if found else NamedLabel.of(listed[at], at) for at, found in enumerate(numbers)]


def _shaps_tokens(row: Any, features: Any, where: str) -> tuple[list[str], np.ndarray]:
    """With their places among the values. A bag of words has a value for every word of its vocabulary."""
    cells = row.toarray().ravel() if hasattr(row, "toarray") else np.asarray(row)
    if cells.dtype.kind in "OU" and all(isinstance(cell, str) for cell in cells):
        return [_without_separator(encodable(cell)) for cell in cells], np.arange(len(cells))
    if not isinstance(features, list) or len(features) != len(cells) or features[0] == "Feature 0":
        raise AuditError(
            f"{where} is a shap.Explanation of numbers with no words. Explain the texts with shap.maskers.Text, "
            "or give the explainer the vocabulary as feature_names."
        )
    present = np.flatnonzero(cells)
    return [encodable(str(features[at])) for at in present], present


def _without_separator(token: str) -> str:
    """shap leaves on each word the spaces and marks that it split at, and they would share its score."""
    end = len(token)
    while end and (token[end - 1].isspace() or unicodedata.category(token[end - 1]).startswith("P")):
        end -= 1
    return token[:end] or token
