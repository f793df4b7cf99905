"""Units are words in any script, and their offsets slice the user's own text."""

from itertools import pairwise

import pytest
import tiny
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from auditor._data import Record
from auditor._models.inputs.alignment import located
from auditor._models.inputs.encoders import WordEncoder, own_words
from auditor._models.inputs.subwords import SubwordEncoder


def byte_level():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({piece: number for number, piece in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend)


ENCODERS = {
    "words": WordEncoder(own_words, len),
    "bytes": SubwordEncoder(byte_level(), None),
    "wordpiece": SubwordEncoder(tiny.tokenizer(), None),
}


def units(encoder, text):
    return [unit.text for unit in encoder.encode(Record(1, text), 500).units]


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.parametrize(
    "words",
    [
        ["Café", " déjà", " vu", ",", " wasn't", " it", "?"],
        ["主", "菜", "很", "失", "败", "！"],
        ["good", " 👨‍👩‍👧", " 🇫🇷", " مرحبا", " नमस्ते"],
        ["cafe\u0301", "  spaced", "\n\nout"],
    ],
)
def test_units_are_words(name, words):
    assert units(ENCODERS[name], "".join(words)) == [word.strip() for word in words]


def test_a_literal_special_token_is_a_unit():
    assert units(ENCODERS["wordpiece"], "good [SEP] zzz") == ["good", "[SEP]", "zzz"]


@pytest.mark.parametrize("encoder", [*ENCODERS.values(), WordEncoder(located(lambda t: t.lower().split()), len)])
@given(st.text(max_size=40))
def test_units_slice_the_text_in_order_and_each_has_a_token(encoder, text):
    example = encoder.encode(Record(1, text), 500)
    assert all(unit.text == text[unit.start : unit.end] for unit in example.units)
    assert all(one.end <= other.start for one, other in pairwise(example.units))
    assert set(example.unit_of[example.content]) == set(range(len(example.units)))


@pytest.mark.parametrize(
    ("tokenizer", "text", "expected"),
    [
        (lambda t: t.lower().replace("!", " !").split(), "İyi FILM!", ["İyi", "FILM", "!"]),
        (lambda t: [w for w in t.split() if w != "this"], "this is it", ["is", "it"]),
        (lambda t: ["<num>" if w.isdigit() else w for w in t.split()], "gave 10 stars", ["gave", "10", "stars"]),
        (lambda t: ["<s>", *t.split(), "</s>"], "so good", ["so", "good"]),
        (lambda t: [{"was": "be"}.get(w, w) for w in t.split()], "it was the best", ["it", "was", "the", "best"]),
        (lambda t: [w.removesuffix("ing") for w in t.split()], "boring in parts", ["boring", "in", "parts"]),
        (lambda t: t.replace("'", "").split(), "don't say dont", ["don't", "say", "dont"]),
        (lambda t: t.replace("n't", " n't").split(), "don't go", ["do", "n't", "go"]),
        (lambda t: ["<num>", "good", "."] * (" " in t), "The 12 good.", ["<num>", "good", "."]),
        (
            lambda t: [{"was": "be"}.get(w, w) for w in t.split()],
            "it was good to be",
            ["it", "was", "good", "to", "be"],
        ),
        (lambda t: [w[::-1] for w in t.split()], "very good film", ["very", "good", "film"]),
        (lambda t: [w[:4] for w in t.split() if w != "the"], "the boring parts", ["boring", "parts"]),
        (lambda t: t.replace("ing", " ##ing").split(), "boring film", ["bor", "ing", "film"]),
        (list, "很 好", ["很", " ", "好"]),
    ],
)
def test_a_users_tokenizer_is_aligned_with_the_text(tokenizer, text, expected):
    assert units(WordEncoder(located(tokenizer), len), text) == expected
