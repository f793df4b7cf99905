"""`make reproduce`, on made-up data sets in the layout of the real ones."""

import gzip
import json
import shutil
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

import numpy as np
import pytest
import torch
from scipy.stats import kendalltau
from support import Run, assert_refused, audited, sample_records, scores, write_jsonl

import auditor
from auditor._nets.checkpoint import restore
from auditor._nets.vocabulary import Vocabulary, words_of
from reproduce import steps
from reproduce.__main__ import main
from reproduce.jain_wallace.figures import largest_weights, measured

SST_AVERAGE = ("--sets", "sst2", "--models", "average")


def reproduce(root, *options):
    out, err = StringIO(), StringIO()
    common = ["--data", root / "data", "--out", root / "out", "--embeddings", "none", "--epochs", 2, "--examples", 2]
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(part) for part in (*common, "--paper", "jain-wallace", *options)])
    return Run(code, out.getvalue(), err.getvalue())


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("reproduce")
    for name in ("sst2", "babi1"):
        (root / "data" / name).mkdir(parents=True)
    for split, part in (("train", slice(0, 64)), ("dev", slice(64, 80)), ("test", slice(80, 100))):
        records = sample_records()[part]
        write_jsonl(root / "data" / "sst2" / f"{split}.jsonl", records)
        pairs = [
            {"context": r["text"], "question": "how?", "label": r["label"], "rationale": [[0, 3]]} for r in records
        ]
        lines = "".join(json.dumps(pair) + "\n" for pair in pairs)
        (root / "data" / "babi1" / f"{split}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    run = reproduce(root, "--sets", "sst2,babi1", "--models", "bilstm,average,uniform")
    assert run.code == 0, run.err
    return root, run


@pytest.fixture
def root(first_run, tmp_path):
    """A copy of the finished run."""
    return shutil.copytree(first_run[0], tmp_path / "copy")


def table_rows(text, *first_cells):
    lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines())
    return [cells[len(first_cells) :] for cells in lines if tuple(cells[: len(first_cells)]) == first_cells]


def plain_model(path):
    checkpoint = restore(torch.load(path, weights_only=True), path.name)
    vocabulary = Vocabulary(checkpoint.vocabulary)
    return checkpoint, lambda text: torch.tensor([[vocabulary(word) for word in words_of(text)]])


def plain_accuracy(path):
    checkpoint, ids_of = plain_model(path)
    test = sample_records()[80:100]
    return np.mean([checkpoint.labels[checkpoint.net(ids_of(r["text"])).argmax()] == r["label"] for r in test])


def taus_as_in_the_paper(net, ids):
    """Against the probability's gradient with the attention held fixed, and against deleting each word."""
    embedded = net.embedding(ids).detach().requires_grad_()
    states = net.encoder(embedded, None)
    weights = net.attention(states, None).softmax(-1).detach()[0]
    probability = net.output(weights @ states[0]).softmax(-1)[1]
    slopes = (torch.autograd.grad(probability, embedded)[0] * embedded).sum(-1)[0].abs().detach()
    shorter = torch.cat([ids[:, torch.arange(len(weights)) != at] for at in range(len(weights))])
    changes = (net(shorter).softmax(-1)[:, 1] - probability).abs().detach()
    return [kendalltau(weights, other).statistic for other in (slopes, changes)]


def test_the_table_holds_what_plain_pytorch_measures(first_run):
    root, run = first_run
    folder = root / "out" / "jain-wallace" / "sst2"
    checkpoint, ids_of = plain_model(folder / "bilstm.pt")
    texts = [example["text"] for example in audited(auditor.Report.load(folder / "bilstm"))]
    taus = np.mean([taus_as_in_the_paper(checkpoint.net.double(), ids_of(text)) for text in texts], axis=0)
    expected = [plain_accuracy(folder / "bilstm.pt"), *taus]
    for cell, ours, published in zip(
        table_rows(run.out, "sst2", "bilstm")[0], expected, (0.81, 0.35, 0.29), strict=True
    ):
        assert float(cell.split()[0]) == pytest.approx(ours, abs=0.01)
        assert f"({published})" in cell
        assert cell.endswith("*") == (abs(ours - published) > 0.08)

    control = [f"{plain_accuracy(folder / name):.3f}" for name in ("bilstm.pt", "uniform.pt")]
    assert table_rows(run.out, "sst2", "20") == [control]
    assert plain_model(folder / "uniform.pt")[0].settings.attention == "uniform"
    assert len(table_rows(run.out, "babi1", "average")) == 3  # with plausibility
    assert run.out.startswith((folder.parent / "tables.md").read_text(encoding="utf-8"))


def test_the_figures_are_drawn_from_the_reports(first_run):
    folder = first_run[0] / "out" / "jain-wallace"
    for name in ("tau", "permutation", "adversarial"):
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    report = auditor.Report.load(folder / "sst2" / "bilstm")
    rows = [example["row"] for example in audited(report)]
    assert largest_weights(report) == {row: scores(report, "attention", row).max() for row in rows}
    shuffled, adversarial = (measured(report, check, "tvd") for check in ("permutation", "adversarial"))
    assert set(shuffled) == set(rows) and shuffled != adversarial


@pytest.mark.slow
def test_the_faithful_study_audits_under_both_ways_of_hiding(root):
    run = reproduce(root, "--paper", "faithful", "--sets", "sst2", "--models", "faithful", "--seeds", 1, "--epochs", 1)
    folder = root / "out" / "faithful" / "sst2"
    assert plain_model(folder / "faithful-0.pt")[0].training["faithful"], run.err
    accuracy = f"{plain_accuracy(folder / 'faithful-0.pt'):.3f}"
    assert [cells[:2] for cells in table_rows(run.out, "sst2", "faithful")] == [
        ["default", accuracy],
        ["mask", accuracy],
    ]
    assert auditor.Report.load(folder / "faithful-0-masked").run["used"]["hide"] == "mask"


def work_done(run):
    assert run.code == 0, run.err
    return run.err.count("Training "), run.err.count("Auditing examples 1 ")


def test_finished_work_is_reused(first_run, root):
    again = reproduce(root, "--sets", "sst2,babi1", "--models", "bilstm,average,uniform")
    assert work_done(first_run[1]) == (6, 6) and work_done(again) == (0, 0)
    assert again.out.partition("Wrote")[0] == first_run[1].out.partition("Wrote")[0]


@pytest.mark.slow
def test_a_change_redoes_only_what_depends_on_it(root):
    assert work_done(reproduce(root, *SST_AVERAGE, "--examples", 3)) == (0, 1)
    (root / "out" / "jain-wallace" / "sst2" / "average.pt").write_bytes(b"cut off")
    assert work_done(reproduce(root, *SST_AVERAGE, "--examples", 3)) == (1, 0)  # the same model again
    (root / "out" / "jain-wallace" / "sst2" / "average" / "summary.parquet").unlink()
    assert work_done(reproduce(root, *SST_AVERAGE, "--examples", 3)) == (0, 1)
    write_jsonl(root / "data" / "sst2" / "train.jsonl", sample_records(60))
    assert work_done(reproduce(root, *SST_AVERAGE, "--examples", 3)) == (1, 1)


def test_a_stopped_run_resumes(root, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(steps, "run_audit", interrupt)
        stopped = reproduce(root, *SST_AVERAGE, "--seed", 1)
    assert stopped.code == 130 and "resume" in stopped.err
    assert work_done(reproduce(root, *SST_AVERAGE, "--seed", 1)) == (0, 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], ["agnews", "train.jsonl", "--sets"]),
        (["--sets", "sst"], ["Did you mean 'sst2'"]),
        (["--models", "lstm"], ["Did you mean 'bilstm'"]),
        (["--data", "absent"], ["absent", "DATA="]),
    ],
)
def test_bad_input_is_refused_before_any_work(first_run, options, words):
    run = reproduce(first_run[0], *options)
    assert_refused(run, *words)
    assert "Training" not in run.err
