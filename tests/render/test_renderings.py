import json
import re
import shlex
from copy import deepcopy
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import tiny
import torch
from gate_support import check, contents, flat, junit_results, measured, policy_file, saved
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from render_support import shown
from rich.cells import cell_len
from support import ROOT, SAMPLE_DATA, assert_refused, audited, cli, sample_records, write_jsonl

import auditor

FILES = {"--junit": "j.xml", "--markdown": "m.md", "--html": "h.html"}
EVERY_FILE = [piece for pair in FILES.items() for piece in pair]
AWKWARD = "a|b <b>*c*</b> _d_ `e` [f](g) @team #12 www.x.org \x1b[31m \ufffe 模型" + "很" * 60
SECRET = "zebrafish"


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def every_rendering(tmp_path, folder, *options):
    run = cli("report", folder, "--details", *EVERY_FILE, *options)
    assert run.code in (0, 1, 3), run.err
    texts = {option: (tmp_path / name).read_text() for option, name in FILES.items()}
    return texts | {"terminal": run.out, "--json": cli("report", folder, "--json", *options).out}


def renamed(name):
    run = deepcopy(measured().run)
    run["model"]["name"] = name
    return replace(measured(), run=run | {"warnings": [name]})


@pytest.mark.slow
def test_every_rendering_can_be_signed(tmp_path):
    run, policy = measured().run, policy_file(tmp_path, "thresholds.erasure.win_hiding = 0.7125")
    hashes = [run["model"]["sha256"], run["model"]["tokenizer_sha256"], run["data"]["sha256"]]
    texts = every_rendering(tmp_path, saved(tmp_path / "audit"), "--policy", policy)
    for kind, text in texts.items():
        needed = [value[:12] if kind == "terminal" else value for value in hashes]
        for fact in [*needed, run["time"][:10], *run["versions"].values(), "0.7125", "policy.toml"]:
            assert fact in text.replace("\n" + " " * 11, ""), (kind, fact)
    assert all(cell_len(line) <= 80 for line in texts["terminal"].splitlines() if str(tmp_path) not in line)


def test_a_report_of_no_examples_renders(tmp_path):
    assert check("audit", "--time-limit", 1e-9).code == 3
    for options in ([], ["--require", "loo"], ["--no-text"]):
        for kind, text in every_rendering(tmp_path, "audit", *options).items():
            assert "time limit" in flat(text), kind
    assert set(map(tuple, junit_results("j.xml").values())) == {("Error",)}


@pytest.mark.parametrize(
    ("method", "text", "code", "result"),
    [
        ("loo", "", 0, []),
        ("random", "", 1, ["Failure"]),
        ("loo", "min_examples = 999", 3, ["Error"]),
        ("shap", "", 3, ["Error"]),
        ("shap", 'inconclusive = "warn"', 0, ["Skipped"]),
    ],
)
@pytest.mark.one_in(2)
def test_junit_is_green_only_with_exit_code_0(tmp_path, method, text, code, result):
    options = ["--require", method, "--policy", policy_file(tmp_path, text), "--junit", "new/j.xml"]
    assert cli("report", saved(tmp_path / "audit"), *options).code == code
    cases = junit_results("new/j.xml")
    assert bool(cases.pop(f"{method}: erasure.shown")) == bool(result)
    assert cases == {f"{method}: erasure.win_{way}": result for way in ("hiding", "keeping")}
    written = ElementTree.parse("new/j.xml").getroot()[0].attrib
    (suite,) = JUnitXml.fromfile("new/j.xml")
    suite.update_statistics()
    assert all(int(written[name]) == getattr(suite, name) for name in ("tests", "failures", "errors", "skipped"))


def test_names_stay_text():
    report = renamed(AWKWARD)
    assert "\\x1b[31m" in ElementTree.fromstring(shown(report, "junit"))[0].get("name")
    for printed in (shown(report, "terminal"), shown(report, "terminal", "--details")):
        assert "\x1b" not in printed and max(map(cell_len, printed.splitlines())) <= 80
    for markdown in (shown(report, "markdown"), shown([(AWKWARD, report), ("other", AWKWARD)], "markdown")):
        page = MarkdownIt("commonmark").enable("table").render(markdown)
        tags = set(re.findall(r"<(\w+)", page.replace("<pre><code", "")))
        assert not tags & {"a", "b", "em", "code"} and "table" in tags
        assert not re.search(r"@team|#12|www\.x", page)
        assert "a|b &lt;b&gt;*c*&lt;/b&gt; _d_ `e` [f](g) @team #12" in page.replace("\u200b", "")


def test_several_reports_and_errors():
    named = [("first.pt", renamed("first.pt")), ("broken.pt", "It is cut short."), ("last.pt", renamed("last.pt"))]
    suites = JUnitXml.fromstring(shown(named, "junit").encode())
    counts = [(suite.name, suite.tests, suite.errors) for suite in suites]
    assert counts == [("first.pt", 3, 0), ("broken.pt", 1, 1), ("last.pt", 3, 0)]
    markdown = shown(named, "markdown")
    assert "2 passed and 1 could not be audited" in markdown and "broken.pt: It is cut short." in markdown
    assert markdown.count(measured().run["data"]["sha256"]) == 1


def test_a_long_batch_still_fits_a_comment_and_keeps_the_worst():
    markdown = shown(
        [*((str(n), renamed(f"{n:3000}".replace(" ", "x"))) for n in range(12)), ("z", "Broken.")], "markdown"
    )
    assert len(markdown) <= 65_536 and "Broken." in markdown and "more do not fit" in markdown


@pytest.mark.slow
def test_the_suggested_command_repeats_the_audit(tmp_path):
    policy = policy_file(tmp_path, "thresholds.erasure.win_keeping = 0.6", "my policy.toml")
    options = ["--require", "loo", "--policy", policy, "--seed", 3, "--hide", "mask", "--examples", 12, "--no-text"]
    run = check("my audit", *options)
    first = auditor.Report.load("my audit")
    command = shlex.split(re.search(r"auditor check(.*\\\n)*.*", run.out)[0].replace("\\\n", ""))
    assert (run.code, cli(*command[1:]).code) == (3, 0)
    second = auditor.Report.load("my audit")
    assert second.run["settings"] == first.run["settings"] | {"examples": int(command[-1])}


def everything_in(folder):
    report = auditor.Report.load(folder)
    parts = [*vars(report).values(), *report.further_tables.values()]
    tables = [table.to_pylist() for table in parts if hasattr(table, "to_pylist")]
    assert len(tables) + 1 == len(contents(folder))
    return json.dumps([tables, report.run])


def secret_records():
    records = [{"text": f"{SECRET} {record['text']}"} for record in sample_records(4)] + [{"text": SECRET}]
    return [record | {"id": f"{SECRET}{n}", "label": f"{SECRET}s"} for n, record in enumerate(records)]


def test_no_text_leaves_none_in_any_file_or_stream(tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", secret_records())
    check("plain", *EVERY_FILE, data=data)
    assert SECRET in everything_in(tmp_path / "plain") and SECRET in (tmp_path / "h.html").read_text()
    assert SECRET not in str(every_rendering(tmp_path, "plain", "--no-text"))

    run = check("private", "--no-text", *EVERY_FILE, data=data)
    outputs = [run.out, run.err, *((tmp_path / name).read_text() for name in FILES.values())]
    assert run.code == 3 and SECRET not in str([outputs, everything_in(tmp_path / "private")])
    assert auditor.Report.load("private").measurements == auditor.Report.load("plain").measurements


def test_no_text_covers_pairs_and_answers(tmp_path):
    model = auditor.wrap(tiny.model(head="span"), tiny.tokenizer(), task="span")
    data = [{"question": f"{SECRET} {n}", "context": f"{SECRET} " * 9, "label": SECRET} for n in "abcd"]
    options = {"require": "random", "methods": "random", "checks": "erasure", "label_field": "label"}
    assert all(SECRET in example["prediction"] for example in audited(auditor.audit(model, data, **options)))
    auditor.audit(model, data, no_text=True, out=tmp_path / "private", **options)
    assert SECRET not in everything_in(tmp_path / "private")


class Bag(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words = torch.nn.Embedding(4, 2)

    def forward(self, ids):
        return self.words(ids).mean(1)


def test_no_text_covers_errors_and_what_the_model_prints(tmp_path, capsys):
    def tokenizer(text):
        print(text)
        if SECRET in text:
            raise ValueError(f"cannot split {text}")
        return text.split()

    for no_text in (False, True):
        with pytest.raises(auditor.AuditError) as raised:
            auditor.audit(auditor.wrap(Bag(), tokenizer, lambda word: 2), secret_records(), no_text=no_text)
        assert SECRET not in str(raised.getrepr(style="native"))
        assert (SECRET in (raised.value.quote or "")) == (SECRET in capsys.readouterr().out) != no_text

    (tmp_path / "data.csv").write_text("".join(f"{SECRET} was here {n} times,{n % 2}\n" for n in range(9)))
    run = check("out", "--no-text", "--text-field", "absent", data=tmp_path / "data.csv")
    assert_refused(run, "has no column")
    assert SECRET not in run.err


def test_a_rendering_never_replaces_an_input():
    assert_refused(check("out", "--markdown", SAMPLE_DATA, model="absent.pt"), "would replace an input")


def test_the_documented_policies_are_valid(tmp_path):
    blocks = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        assert cli("report", saved(tmp_path / "audit"), "--policy", policy_file(tmp_path, block)).code in (0, 1, 3)
