"""`auditor train --embeddings`."""

import gzip
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from support import assert_refused, cli, write_jsonl

from auditor._models.huggingface.input_embeddings import model_vectors
from auditor._training.pretrained import fitted
from auditor._training.vector_file import read_vectors

GLOVE = "the 1 2 3\ngood -1 0.5 2e-1\nbad 4 -2 0\nunused 9 9 9\n"
RECORDS = [{"text": f"The {word} filmé {number}", "label": word} for number in range(8) for word in ("good", "bad")]


@pytest.fixture
def train(tmp_path):
    data = write_jsonl(tmp_path / "train.jsonl", RECORDS)
    options = ["--dev", data, "--arch", "average", "--epochs", 1, "-o", tmp_path / "model.pt"]
    return lambda source, *more: cli("train", data, *options, "--embeddings", source, *more)


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def as_lists(vectors):
    return {word: vector.tolist() for word, vector in vectors.items()}


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        GLOVE.rstrip(),
        "4 3\n" + GLOVE.replace("\n", " \n"),  # fastText ends each line with a space
        "\ufeff" + GLOVE.replace("\n", "\r\n") + "\r\n",
        GLOVE.replace(" ", "\t"),
        GLOVE.replace("\n", "\r"),
        pytest.param(gzip.compress(f"4 3\n{GLOVE}".encode()), id="gzip"),
        f". . . 7 7 7\nthe end 7 7 7\ngood\u00a0day 7 7 7\nbad 66 7 7 7\n  1 7 7\n{GLOVE}the 7 7 7\n  1 7 7\n",
        b"\xff\xfe 7 7 7\n" + GLOVE.encode(),
        "The 7 7 7\n" + GLOVE.replace("good", "Good") + "GOOD 7 7 7\n",
    ],
)
def test_every_dialect_gives_the_same_vectors(tmp_path, content):
    vectors = read_vectors(written(tmp_path / "vectors", content), ["the", "good", "bad", ".", "1", "absent"])
    assert as_lists(vectors) == {"the": [1, 2, 3], "good": [-1, 0.5, 0.2], "bad": [4, -2, 0]}


def test_a_number_can_be_the_first_word(tmp_path):
    vectors = read_vectors(written(tmp_path / "vectors", "1999 1 2\nnan 3 4\n"), ["1999", "nan"])
    assert as_lists(vectors) == {"1999": [1, 2], "nan": [3, 4]}


def test_the_model_starts_from_the_vectors_and_coverage_is_reported(train, tmp_path):
    run = train(written(tmp_path / "glove.txt", GLOVE))
    assert "vectors for 3 of the vocabulary's 12 words, which make up 50.0% of the training text" in run.err
    content = torch.load(tmp_path / "model.pt", weights_only=True)
    assert content["settings"]["embedding_size"] == 3 and content["training"]["pretrained_words"] == 3
    table = content["weights"]["embedding.weight"]
    given = np.array([[1, 2, 3], [-1, 0.5, 0.2], [4, -2, 0]])
    centred = given - given.mean(0)
    found = table[[content["vocabulary"].index(word) for word in ("the", "good", "bad")]]
    np.testing.assert_allclose(found, centred / centred.std() / 4, atol=1.1e-3)  # one step of Adam away
    assert not table[0].any() and table[1:].any(1).all()


@given(st.integers(3, 30), st.integers(1, 8), st.integers(0, 99))
def test_fitting_keeps_the_distances_of_the_principal_components(words, size, seed):
    vectors = np.random.default_rng(seed).normal(5, np.arange(1, 9), (words, 8))
    left, singular, _ = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
    result = fitted(vectors, size)
    assert result.shape == (words, size) and result.std() == pytest.approx(0.25)
    found, expected = pdist(result), pdist((left * singular)[:, :size])
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=1e-8)


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", [], ["does not hold word vectors"]),
        ("<!DOCTYPE html>\n<p>Not found</p>\n", [], ["does not hold word vectors"]),
        (b"2 3\nthe " + np.ones(3, "f").tobytes() + b"\n", [], ["does not hold word vectors"]),
        (GLOVE.replace("0.5", "nan"), [], ["line 2", "3 finite numbers"]),
        (GLOVE.replace("-2 0", "-2"), [], ["line 3"]),
        (GLOVE[:-4], [], ["line 4"]),
        ("9 3\n" + GLOVE, [], ["promises 9"]),
        ("4 2\n" + GLOVE, [], ["promises 2 numbers per word, and they have 3"]),
        ("4 5\n" + GLOVE, [], ["promises 5 numbers per word, and they have 3"]),
        ("a 1 2\n" + GLOVE, [], ["line 1 has 2 numbers, and the lines after it have 3"]),
        pytest.param(gzip.compress(GLOVE.encode())[:-12], [], ["Cannot read"], id="cut gzip"),
        ("le 1 2\nbon 3 4\n", [], ["no distinct vectors"]),
        (GLOVE, ["--embedding-size", 4], ["3 numbers per word", "--embedding-size 4"]),
    ],
)
def test_a_bad_file_is_refused(train, tmp_path, content, options, words):
    assert_refused(train(written(tmp_path / "vectors.txt", content), *options), "vectors.txt", *words)


def test_other_things_are_refused(train, tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr("glove.txt", GLOVE)
    assert_refused(train(tmp_path / "glove.zip"), "Unpack")
    assert_refused(train("glove.6B.300d.txt"), "no file or folder")
    assert_refused(train(tmp_path), "config.json")


PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "the", "good", "bad", "film", "##e"]


@pytest.fixture
def bert(tmp_path):
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    net = BertForMaskedLM(BertConfig(vocab_size=len(PIECES), **sizes))
    net.save_pretrained(tmp_path / "bert")
    BertTokenizer(vocab={piece: number for number, piece in enumerate(PIECES)}).save_pretrained(tmp_path / "bert")
    return tmp_path / "bert", net.get_input_embeddings().weight.detach().numpy()


def test_a_word_gets_the_mean_of_its_pieces(bert, train):
    folder, table = bert
    vectors = model_vectors(str(folder), ["good", "filmé", "zebra"])
    assert list(vectors) == ["good", "filmé"]
    np.testing.assert_array_equal(vectors["good"], table[7])
    np.testing.assert_allclose(vectors["filmé"], (table[9] + table[10]) / 2, atol=1e-7)
    run = train(folder, "--embedding-size", 5)
    assert run.code == 0 and "vectors for 4 of" in run.err and "Reduced from 8 numbers to 5" in run.err


def test_a_byte_level_model_gives_the_word_as_it_stands_inside_a_text(tmp_path):
    from transformers import GPT2Config, GPT2Model, GPT2Tokenizer

    pieces = ["<|endoftext|>", "a", "o", "k", "Ġ", "ok", "Ġok"]
    net = GPT2Model(GPT2Config(vocab_size=7, n_embd=4, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0))
    net.save_pretrained(tmp_path)
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    GPT2Tokenizer(vocab=vocabulary, merges=[("o", "k"), ("Ġ", "ok")]).save_pretrained(tmp_path)
    np.testing.assert_array_equal(model_vectors(str(tmp_path), ["ok"])["ok"], net.wte.weight[6].detach())


def test_a_models_own_code_is_never_run(bert, train):
    folder, _ = bert
    written(folder / "config.json", '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    written(folder / "own.py", f"open({str(folder / 'ran')!r}, 'w')")
    run = train(folder)
    assert_refused(run, "code of its own", "--embeddings")
    assert "--loader" not in run.err and not (folder / "ran").exists()
