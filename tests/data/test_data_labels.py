"""Labels against a model's classes: by name where that works, and never otherwise in silence."""

import numpy as np
import pytest

from auditor._data.labels import NamedLabel, label_text, match_labels

POLAR = ["negative", "positive"]
NLI = ["entailment", "neutral", "contradiction"]


def generic(count):
    return [f"LABEL_{number}" for number in range(count)]


def classes_of(labels, classes):
    match = match_labels(labels, classes)
    return [match.class_of(label) for label in labels], match.note


def test_one_spelling_for_a_number():
    spellings = [1, 1.0, "1", " 1.0 ", "+1", "__label__1", "1.000e+00", np.int64(1), np.float32(1), [1]]
    assert {label_text(label) for label in spellings} == {"1"}
    assert {label_text(label) for label in (None, "", " ", float("nan"), [])} == {None}
    assert label_text(1.5) == "1.5"


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        (["POSITIVE", " negative ", "__label__positive", "Positive.", "ｐｏｓｉｔｉｖｅ"], POLAR, [1, 0, 1, 1, 1]),
        (["Not Spam", "not-spam", "spam"], ["spam", "not_spam"], [1, 1, 0]),
        (["cafe\u0301"], ["tea", "café"], [1]),
        ([0, 1.0], ["1", "0"], [1, 0]),
        ([-1, 1], ["1", "-1"], [1, 0]),
        ([True, False], ["True", "False"], [0, 1]),
        (["a", "A"], ["A", "a"], [1, 0]),
        (["none", "joy"], ["joy", "none"], [1, 0]),
    ],
)
def test_by_name_needs_no_note(labels, classes, expected):
    assert classes_of(labels, classes) == (expected, None)


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        ([0, "1", 1.0], POLAR, [0, 1, 1]),
        ([1, 1], POLAR, [1, 1]),
        ([True, "false"], POLAR, [1, 0]),
        ([True, False], ["yes", "no"], [0, 1]),
        ([" pos ", "NEG", "positive"], POLAR[::-1], [0, 1, 0]),
        (POLAR, ["POS", "NEG"], [1, 0]),
        ([1, 0], generic(2), [1, 0]),
        (["LABEL_1", "label_0"], POLAR, [1, 0]),
        ([1] * 99 + [2], POLAR, [0] * 99 + [1]),
        (["__label__5", "__label__1"], generic(5), [4, 0]),
        ([-1, 1], POLAR, [0, 1]),
        ([-1, 0, 1], generic(3), [0, 1, 2]),
        ([0, 4], POLAR, [0, 1]),
        ([-1, 0, 1], POLAR, [None, 0, 1]),
        ([-1, 0, 1, 2], NLI, [None, 0, 1, 2]),
        ([0] + [1, 2] * 50, ["1", "2", "3"], [0] + [1, 2] * 50),
        ([0] + [1, 2] * 50, ["1 star", "2 stars", "3 stars"], [0] + [1, 2] * 50),
        ([1, 2], ["1 star", "2 stars", "3 stars"], [0, 1]),
    ],
)
def test_any_other_match_is_spelled_out(labels, classes, expected):
    found, note = classes_of(labels, classes)
    assert found == expected
    assert f"{label_text(labels[-1])} = {classes[expected[-1]]}" in note


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["good", "bad"], POLAR),
        (POLAR, generic(2)),
        ([0, 1, 2], POLAR),
        ([0.25, 0.5, 1.0], POLAR),
        ([True, False], NLI),
        (["con"], ["contradiction", "consistent"]),
        (["sports", "world", "money", "science"], ["sports", "arts"]),
        ([NamedLabel.of("good", 0), NamedLabel.of("negative", 1), NamedLabel.of("meh", 2)], [*POLAR, "neutral"]),
    ],
)
def test_no_match_is_guessed(labels, classes):
    found, note = classes_of(labels, classes)
    assert set(found) == {None} and "no accuracy" in note and "--labels" in note


def test_strays_are_counted_and_the_rest_is_kept():
    found, note = classes_of([*NLI * 3, "-", "-", "mixed"], NLI)
    assert found == [0, 1, 2] * 3 + [None] * 3
    assert "3 of the 12 labels looked at (2 distinct)" in note and "mixed" not in note
    found, note = classes_of([0, 1] * 50 + [7], POLAR)
    assert found == [0, 1] * 50 + [None] and "1 of the 101" in note
    note = match_labels(["positive", "mixed", "negative", "mixed"], POLAR, "mood", [9, 7, 5, 3]).note
    assert "in 'mood'" in note and "as in record 3" in note


def test_an_unlabelled_test_set_says_so():
    assert classes_of([-1, -1], POLAR) == (
        [None, None],
        "Every record is marked as unlabelled, so there is no accuracy.",
    )
