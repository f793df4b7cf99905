"""`auditor explain` in the terminal and as JSON."""

import json
import re
import shutil

import numpy as np
import pytest
import tiny
import torch
from rich.cells import cell_len
from support import SAMPLE_MODEL, assert_refused, audited, cli, scores

from auditor._engine.head_weights import _pieces

TEXT = "The lamb was really tender, so we will be back!"
LABELS = ("low", "middle", "high")


def explained(*arguments):
    run = cli("explain", *arguments, "--json")
    assert run.code == 0, run.err
    found = json.loads(run.out)
    return found | {"scores": {heatmap["method"]: np.array(heatmap["scores"]) for heatmap in found["heatmaps"]}}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    return folder, tiny.saved(folder, labels=LABELS)


def test_it_shows_the_heatmaps_that_an_audit_tests(sample_report):
    example = audited(sample_report)[0]
    found = explained(SAMPLE_MODEL, example["text"])
    assert (found["prediction"], found["probability"]) == (example["prediction"], pytest.approx(example["probability"]))
    assert len(found["scores"]) == 7 and not found["skipped"]
    for method, values in found["scores"].items():
        assert values == pytest.approx(scores(sample_report, method, example["row"]), abs=1e-4)


def test_without_colour_every_score_can_be_read_under_its_word():
    found, run = explained(SAMPLE_MODEL, TEXT), cli("explain", SAMPLE_MODEL, TEXT)
    lines = run.out.splitlines()
    assert "\x1b" not in run.out and max(map(cell_len, lines)) <= 80
    for method, values in found["scores"].items():
        cells = [cell for line in lines if line.startswith(f"{method}  ") for cell in line.split()[1:]]
        assert [int(cell.rstrip("*")) for cell in cells] == np.round(100 * values / np.abs(values).max()).tolist()
    words, first = lines[2], lines[3]
    assert [word.end() for word in re.finditer(r"\S+", words)] == [cell.end() for cell in re.finditer(r"\d+", first)]


def test_a_terminal_gets_colour(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert re.search(r"\x1b\[[\d;]*48;", cli("explain", SAMPLE_MODEL, TEXT, "--methods", "loo").out)


def test_hostile_text_stays_text():
    text = "[/b] [bold]x \x1b[31m \x07 \x9b \u202e 很好 مرحبا 👍🏽 \udcff " + "long" * 40
    labels = "[/b]\x1b[2J,[red]yes"
    run = cli("explain", SAMPLE_MODEL, text, "--labels", labels, "--target", "[red]yes", "--methods", "loo")
    assert run.code == 0 and not re.search("[\x1b\x07\x9b\u202e]", run.out)
    assert all(word in run.out for word in (r"\x1b", "很", "مرحبا", "👍🏽", "[red]yes"))
    assert max(map(cell_len, run.out.splitlines())) <= 80
    assert explained(SAMPLE_MODEL, text, "--methods", "loo")["text"] == text.replace("\udcff", "\ufffd")


def test_target_explains_another_class(bert):
    folder, net = bert

    def log_odds(text, target):
        with torch.no_grad():
            return float(net(**tiny.tokenizer()(text, return_tensors="pt")).logits[0].softmax(0)[target].logit())

    for target, name in enumerate(LABELS):
        found = explained(folder, "the lamb was tender", "--target", name, "--methods", "loo")
        whole = log_odds("the lamb was tender", target)
        assert (found["target"], found["target_probability"]) == (name, pytest.approx(1 / (1 + np.exp(-whole)), 1e-4))
        assert found["scores"]["loo"][1] == pytest.approx(whole - log_odds("the was tender", target), abs=1e-4)
        assert found["probability"] >= found["target_probability"]


def test_target_chooses_a_label_of_a_multi_label_model(bert):
    folder, net = bert
    expected = net(**tiny.tokenizer()(TEXT, return_tensors="pt")).logits[0].sigmoid().tolist()
    least = int(np.argmin(expected))
    found = explained(folder, TEXT, "--task", "multi-label", "--target", LABELS[least], "--methods", "loo")
    assert found["target_probability"] == pytest.approx(expected[least], abs=1e-5)


def test_target_chooses_a_tag(tmp_path):
    net = tiny.saved(tmp_path, head="tokens", labels=("O", "B-PER", "I-PER", "B-LOC"))
    found = explained(tmp_path, TEXT, "--target", "O", "--methods", "loo")
    encoded = tiny.tokenizer()(TEXT, return_tensors="pt")
    expected = net(**encoded).logits[0, encoded.char_to_token(found["target_span"][0])].softmax(0)[0].item()
    assert found["prediction"] != "O" and found["target_probability"] == pytest.approx(expected, abs=1e-5)


def test_a_score_is_explained_in_its_own_units(tmp_path):
    net = tiny.saved(tmp_path, labels=("score",))
    whole, cut = (net(**tiny.tokenizer()(text, return_tensors="pt")).logits.item() for text in ("the lamb", "lamb"))
    found = explained(tmp_path, "the lamb", "--methods", "loo")
    assert found["probability"] is None and found["scores"]["loo"][0] == pytest.approx(whole - cut, abs=1e-4)
    assert_refused(cli("explain", tmp_path, "the lamb", "--target", "score"), "gives a score")


@pytest.mark.parametrize("word", ["tender", "zzzz"])
def test_one_word_gets_every_method(bert, word):
    for model, methods in ((SAMPLE_MODEL, 7), (bert[0], 9)):
        found = explained(model, word)
        assert len(found["scores"]) == methods and not found["skipped"]
        assert found["scores"]["shap"] == pytest.approx(found["scores"]["loo"])


def test_a_pair_and_a_cut_are_shown(bert):
    run = cli("explain", bert[0], TEXT, "the soup was cold", "--max-length", 12, "--methods", "attention:1.2")
    assert "WARNING: The input was cut to 12 tokens" in run.out
    assert re.search(r"1st +The +lamb", run.out) and re.search(r"2nd +the +soup", run.out)


def test_a_method_that_cannot_run_says_why():
    run = cli("explain", SAMPLE_MODEL, TEXT, "--methods", "rollout")
    assert run.code == 0 and "rollout: the model has no self-attention layers" in run.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([" "], ["TEXT is empty"]),
        (["good", "food"], ["reads one text", "quotes"]),
        ([TEXT, "--target", "positiv"], ["Did you mean 'positive'"]),
        ([TEXT, "--methods", "custom"], ["auditor check"]),
    ],
)
def test_bad_input_is_refused(arguments, words):
    assert_refused(cli("explain", SAMPLE_MODEL, *arguments), *words)


def test_the_page_replaces_neither_the_model_nor_a_folder(tmp_path):
    model = shutil.copy(SAMPLE_MODEL, tmp_path)
    assert_refused(cli("explain", model, TEXT, "--html", model), "would replace")
    assert_refused(cli("explain", model, TEXT, "--html", tmp_path), "folder")


def test_an_answer_needs_the_question_and_then_the_context(tmp_path):
    tiny.saved(tmp_path, head="span")
    assert_refused(cli("explain", tmp_path, TEXT), "reads two texts", "Give both")
    found = explained(tmp_path, "the soup", TEXT, "--methods", "attention")
    assert found["prediction"] == TEXT[slice(*found["target_span"])]


def test_tokens_are_named_by_slices_of_the_text():
    assert _pieces("Honestly", ["hones", "##tly"]) == ["Hones", "·tly"]
    assert _pieces("好", ["\ufffd", "\ufffd"]) == ["好 1/2", "好 2/2"]
    assert _pieces("Zebra", ["[UNK]"]) == ["Zebra"]
