"""`--heads`: a planted transformer whose right answer is known, and a BERT checked by brute force."""

import random
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import tiny
import torch
from render_support import page_of, said_of, shown
from support import SAMPLE_DATA, SAMPLE_MODEL, assert_refused, audited, cli, rows, sample_records, summary_row
from torch import nn

import auditor
from auditor._checks import heads as measuring
from auditor._core.meter import OutOfTime

WORDS = ["<pad>", "good", "bad", *(f"w{number}" for number in range(30))]


class Planted(nn.Module):
    """One layer. Heads 1 and 2 look at the cue, head 3 at the previous word. Only the heads in `used` count."""

    def __init__(self, used):
        super().__init__()
        table = torch.zeros(len(WORDS), 2)  # how much of a cue a word is, and for which class
        table[1], table[2] = torch.tensor([8.0, 4.0]), torch.tensor([8.0, -4.0])
        table[3:, 1] = torch.linspace(-0.05, 0.05, len(WORDS) - 3)
        self.embedding = nn.Embedding.from_pretrained(table)
        self.register_buffer("used", torch.tensor(used))

    def forward(self, ids):
        cue, value = self.embedding(ids).unbind(-1)
        length = ids.shape[1]
        on_cue = cue[:, None].expand(-1, length, -1)
        on_previous = 30 * torch.eye(length).roll(1, 0).expand_as(on_cue)
        weights = torch.stack([on_cue, on_cue, on_previous], 1).softmax(-1)
        logit = ((weights * value[:, None, None]).sum(-1).mean(-1) * self.used).sum(-1)
        return torch.stack([-logit, logit], -1) / 2


def planted(used=(0.0, 1.0, 0.0)):
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    return auditor.wrap(Planted(used), tokenizer=str.split, vocab=vocabulary, labels=["bad", "good"])


def cued(count):
    rng = random.Random(0)
    texts = [[*rng.sample(WORDS[3:], 11), rng.choice(WORDS[1:3])] for _ in range(count)]
    return [{"text": " ".join(rng.sample(words, len(words)))} for words in texts]


def audit(model, data, **options):
    return auditor.audit(model, data, **{"methods": ["random"], "checks": ["erasure"], "heads": True} | options)


@pytest.fixture(scope="module")
def report():
    return audit(
        planted(), cued(100), examples=40, methods=["attention:1.1", "attention:1.2"], checks=["permutation", "erasure"]
    )


def said_of_heads(report):
    return said_of(report).partition("Which heads point at words that matter? ")[2].partition(" Model ")[0]


def test_the_planted_head_is_found_confirmed_and_recommended(report):
    idle, working, previous = report.heads.to_pylist()
    assert min(idle["win_rate"], working["win_rate"]) > 0.8 > previous["high"]
    assert idle["uniform_shift"] == pytest.approx(0, abs=1e-5) and working["uniform_shift"] > 3
    assert previous["previous"] == pytest.approx(11 / 12) and previous["entropy"] == pytest.approx(0, abs=1e-6)
    facts = report.run["heads"]
    assert (facts["best"], facts["examples"]) == ("attention:1.2", 40)
    assert (facts["confirmation"]["verdict"], facts["confirmation"]["examples"]) == ("pass", 60)
    assert "--require attention:1.2" in said_of_heads(report)


def test_the_best_heads_figure_is_given_with_the_examples_that_it_rests_on(report):
    fewer = report.heads.set_column(report.heads.column_names.index("n"), "n", [[14] * 3])
    said = " ".join(shown(replace(report, further_tables=report.further_tables | {"heads": fewer}), "terminal").split())
    assert "on the 14 of 40 examples that react" in said


def test_an_idle_head_gets_no_credit_for_its_neighbour(report):
    assert summary_row(report, "attention:1.1", "moved")["verdict"] == "fail"
    assert summary_row(report, "attention:1.2", "moved")["verdict"] == "pass"


def test_a_head_scores_what_its_method_scores(report):
    for head in report.heads.to_pylist()[:2]:
        for measure in ("win_rate", "win_hiding", "win_keeping", "uniform_tvd"):
            assert head[measure] == pytest.approx(summary_row(report, head["method"], measure)["value"], abs=1e-6)


def test_the_rest_of_the_report_is_untouched(report):
    plain = audit(
        planted(),
        cued(100),
        examples=40,
        methods=["attention:1.1", "attention:1.2"],
        checks=["permutation", "erasure"],
        heads=False,
    )
    assert plain.heads is None and not said_of_heads(plain)
    assert plain.run["sample"] == report.run["sample"]
    for name in ("summary", "examples", "measurements", "attributions", "curves"):
        assert getattr(plain, name).equals(getattr(report, name))


def test_a_best_head_that_fails_afresh_is_not_recommended():
    with mock.patch.object(measuring, "_best", return_value="attention:1.1"):
        report = audit(planted(), cued(60), examples=8)
    said = said_of_heads(report)
    assert report.run["heads"]["confirmation"]["verdict"] == "fail"
    assert "own weights do not drive" in said and "--require" not in said


def test_confirmation_uses_no_example_that_chose_the_head():
    seen = {1: set(), 3: set()}  # by the number of heads measured
    explained = measuring._checked

    def watched(audit, group, names, checks):
        seen[len(names)] |= {example.record.row for example in group}
        return explained(audit, group, names, checks)

    with mock.patch.multiple(measuring, _checked=watched, MOST_EXAMPLES=10):
        audit(planted(), cued(30), examples=20)
    assert (len(seen[3]), len(seen[1])) == (10, 20) and not seen[1] & seen[3]


def test_it_says_so_when_no_fresh_example_is_left():
    said = said_of_heads(audit(planted(), cued(24), examples="all"))
    assert "the data has no other examples" in said and "--require" not in said


def test_a_model_that_never_reacts_has_no_best_head():
    report = audit(planted(used=(0.01, 0.01, 0.0)), cued(8))
    assert report.run["heads"]["best"] is None and report.heads["win_rate"].null_count == 3
    assert "cannot be ranked" in page_of(report)


def test_a_time_limit_is_reported():
    with mock.patch.object(measuring, "_checked", side_effect=OutOfTime):
        report = audit(planted(), cued(8))
    assert said_of_heads(report).startswith("The time limit stopped the audit of the heads at 0 examples.")
    assert "time limit stopped" in page_of(report)


def test_the_table_is_saved_and_mapped(report, tmp_path):
    report.save(tmp_path)
    loaded = auditor.Report.load(tmp_path)
    assert (tmp_path / "heads.parquet").is_file() and loaded.heads.equals(report.heads)
    lines = shown(loaded, "terminal", "--details").partition("Which heads")[2].splitlines()
    rates = [f"{100 * rate:.0f}" for rate in report.heads["win_rate"].to_pylist()]
    assert lines[2].split() == ["layer", "1", rates[0], f"{rates[1]}*", rates[2]]
    assert max(map(len, lines)) <= 80
    assert 'data-head="attention:1.3"' in page_of(loaded)


def test_patterns_equal_a_count_over_transformers_own_weights(tmp_path):
    net, texts = tiny.saved(tmp_path), [record["text"] for record in sample_records(2)]
    report = audit(tmp_path, [{"text": texts[0], "pair": texts[1]}], pair_field="pair")
    assert len(audited(report)) == 1
    encoded = tiny.tokenizer()(*texts, return_tensors="pt")
    parts, tokens = encoded.sequence_ids(), encoded.tokens()
    places = {
        "special": lambda query, key: parts[key] is None,
        "self": lambda query, key: key == query,
        "previous": lambda query, key: key == query - 1,
        "next": lambda query, key: key == query + 1,
        "punctuation": lambda query, key: tokens[key] in ".,!",
        "other_sentence": lambda query, key: parts[key] == 1 - parts[query],
    }
    queries = [at for at, part in enumerate(parts) if part is not None]
    for layer, weights in enumerate(net(**encoded, output_attentions=True).attentions, 1):
        for head, grid in enumerate(weights[0].detach().numpy(), 1):
            (row,) = rows(report.heads, layer=layer, head=head)
            for name, counts in places.items():
                total = sum(grid[query, key] for query in queries for key in range(len(parts)) if counts(query, key))
                assert row[name] == pytest.approx(total / len(queries), abs=1e-5)
            assert row["entropy"] == pytest.approx(-(grid * np.log(grid))[queries].sum(1).mean(), abs=1e-4)


def test_a_model_without_heads_is_refused(tmp_path):
    run = cli("check", SAMPLE_MODEL, SAMPLE_DATA, "--heads", "--out", tmp_path / "out")
    assert_refused(run, "--heads", "no self-attention layers")
