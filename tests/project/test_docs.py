"""The manual's examples run, and its links lead somewhere."""

import re

import pytest
import torch
import user_models as um
from support import ROOT, cli, sample_records, summary_row, write_jsonl

import auditor

LOADERS = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "own-model.md").read_text(), re.DOTALL)
MY_MODELS = """
import tiny
from user_models import WORDS as word_ids, BertClassifier as MyBert, Plain as MyBiLSTM, WithQuestion as MyReader
tokenizer = tiny.tokenizer()
from shapes import chunks as as_sentences
from user_models import Sentences as MyHan
"""
CASES = [
    (um.Plain, {}),
    (um.WithQuestion, {"question": "was it good"}),
    (lambda: um.BertClassifier("mean"), {}),
    (um.Sentences, {}),
]


@pytest.mark.parametrize(
    ("loader", "case"), list(zip(LOADERS, CASES, strict=True)), ids=["bilstm", "reader", "bert", "han"]
)
def test_the_loaders_in_the_manual_work(loader, case, tmp_path):
    build, extra = case
    assert len(loader.splitlines()) <= 10
    torch.save(build().state_dict(), tmp_path / "model.pt")
    (tmp_path / "loader.py").write_text(loader)
    (tmp_path / "my_models.py").write_text(MY_MODELS)
    field = "context" if extra else "text"
    data = write_jsonl(tmp_path / "data.jsonl", [{field: record["text"], **extra} for record in sample_records(2)])
    run = cli("check", tmp_path / "model.pt", data, "--loader", f"{tmp_path}/loader.py:load", "--out", tmp_path / "out")
    assert run.code == 3, run.err
    assert summary_row(auditor.Report.load(tmp_path / "out"), "attention", "tvd")["n"] == 2


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
