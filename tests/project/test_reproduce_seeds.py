"""The WikiQA and PhysioNet experiments of `make reproduce`, on made-up data in their layout."""

import numpy as np
import pytest
import torch
from made_up import questions, stays
from scipy import stats
from support import assert_refused, rows, summary_row, write_jsonl
from test_reproduce import reproduce, table_rows

import auditor
from reproduce.__main__ import _chosen_papers, _parser


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("reproduce")
    for name, make, size in (("wikiqa", questions, 4), ("physionet2012", stays, 30)):
        (root / "data" / name).mkdir(parents=True)
        for seed, split in enumerate(("train", "dev", "test")):
            write_jsonl(root / "data" / name / f"{split}.jsonl", make(size, seed))
    return root


def over_seeds(values, digits=3):
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):.{digits}f}" + (f" ±{half:.{digits}f}" if np.ptp(values) else "")


def reports(folder, model):
    return [auditor.Report.load(folder / f"{model}-{seed}") for seed in (0, 1)]


@pytest.mark.slow
def test_the_wikiqa_tables_hold_the_audits_figures(root):
    options = ("--paper", "wang-liu-zhao", "--models", "gru,iarnn-word-occam", "--seeds", 2, "--examples", 16)
    run, folder = reproduce(root, *options), root / "out" / "wang-liu-zhao"
    assert run.code == 0, run.err
    own = reports(folder, "iarnn-word-occam")
    ranking, position, by_word, faithfulness = table_rows(run.out, "iarnn-word-occam")
    assert ranking[1:3] == [
        over_seeds([summary_row(r, "model", name)["value"] for r in own]) for name in ("map", "mrr")
    ]
    assert position[-1] == over_seeds([summary_row(r, "attention", "excess_bias")["value"] for r in own], 2)
    assert table_rows(run.out, "gru")[0][-1] == "0.658 / 0.669" and faithfulness[-1] == "2 inconclusive"

    def total_for_who(report):
        asked = {example["row"] for example in report.examples.to_pylist() if example["text"].startswith("who")}
        return sum(row["score"] for row in rows(report.attributions, method="attention") if row["row"] in asked) / 8

    assert by_word[:2] == [over_seeds([*map(total_for_who, own)], 2), "-"]
    assert torch.load(folder / "iarnn-word-occam-1.pt", weights_only=True)["settings"]["occam"]
    assert (folder / "position.png").read_bytes().startswith(b"\x89PNG")
    assert "Training" not in reproduce(root, *options).err


def test_the_physionet_tables_hold_the_audits_figures(root):
    run, folder = reproduce(root, "--paper", "heo", "--models", "retain,ua", "--seeds", 2), root / "out" / "heo"
    assert run.code == 0, run.err
    for model in ("retain", "ua"):
        own, (quality, wrong, *_) = reports(folder, model), table_rows(run.out, model)
        assert quality[1:3] == [
            over_seeds([summary_row(r, "model", name)["value"] for r in own]) for name in ("auroc", "ece")
        ]
        surest = [sorted(report.predictions.to_pylist(), key=lambda row: row["spread"])[:21] for report in own]
        assert wrong[3] == over_seeds([sum(row["label"] != row["prediction"] for row in each) for each in surest], 1)
    assert table_rows(run.out, "ua", "alpha") and (folder / "abstention.png").exists()


def test_the_papers_follow_from_the_sets_the_models_and_the_folders_that_are_there(root, capsys):
    def papers(*options):
        return list(_chosen_papers(_parser().parse_args(["--data", str(root / "data"), *options])))

    assert papers("--sets", "snli") == papers("--models", "cnn") == ["jain-wallace"]
    assert papers() == ["wang-liu-zhao", "heo"] and "jain-wallace is left out" in capsys.readouterr().err
    assert_refused(reproduce(root, "--paper", "heo", "--models", "gru"), "Unknown model 'gru'")
