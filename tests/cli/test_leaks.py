"""No cell of the data reaches a log or a rendering, no copy of it stays behind, and the hub hears nothing."""

import gzip
import io
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import made_up
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny
from support import COMMAND, ROOT, SAMPLE_MODEL, assert_refused, cli, cli_process, sample_records, write_jsonl

import auditor

MARK = "zqxj"
QUICK = ("--methods", "random", "--checks", "erasure", "--examples", "4")
TINY = ("--epochs", "1", "--embedding-size", "4", "--hidden-size", "4", "-o", "trained.pt")
RENDERINGS = ("--markdown", "out.md", "--junit", "out.xml")
TEXTS = [f"{MARK} " + " ".join(filter(str.isalpha, record["text"].split()[:9])) for record in sample_records(30)]
TICKETS = [{"text": text, "customer": f"{MARK}{n}@example.com"} for n, text in enumerate(TEXTS)]
TWO_LABELS = [{"text": text, "class": f"{MARK}{n % 2}", "category": f"{MARK}{n % 3}"} for n, text in enumerate(TEXTS)]
STAYS = [stay | {"id": MARK + stay["id"], "label": f"{MARK}{n}"} for n, stay in enumerate(made_up.stays(6))]
STEPS = made_up.long_form(STAYS)


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def csv(records, header=True):
    rows = [records[0].keys()] * header + [record.values() for record in records]
    return "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows).encode()


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), file := io.BytesIO())
    return file.getvalue()


def xlsx(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    book.save(file := io.BytesIO())
    return file.getvalue()


HEADLESS = [{"text": f"{MARK} thanks", "customer": f"{MARK}@example.com"}, *TICKETS]
OF_TEXTS = {
    "tickets.csv": csv(TICKETS),
    "tickets.parquet": parquet(TICKETS),
    "two-labels.jsonl": jsonl(TWO_LABELS),
    "one-class.jsonl": jsonl({"text": text, "label": MARK} for text in TEXTS),
    "headless.csv": csv(HEADLESS, header=False),
    "headless.xlsx": xlsx(record.values() for record in HEADLESS),
    "headless-pairs.csv": csv([{"a": f"{MARK} a", "b": f"{MARK} b"}, *({"a": t, "b": t} for t in TEXTS)], header=False),
    "by-id.json": json.dumps({ticket["customer"]: ticket["text"] for ticket in TICKETS}).encode(),
    "by-id.jsonl": jsonl({ticket["customer"]: ticket["text"]} for ticket in TICKETS),
    "lists-by-id.json": json.dumps({ticket["customer"]: [ticket] for ticket in TICKETS}).encode(),
    "first-words.txt": "".join(f"{MARK}{n % 2} {text}\n" for n, text in enumerate(TEXTS)).encode(),
    "broken.jsonl": jsonl(TICKETS) + f'{{"text": {MARK}}}\n'.encode(),
    "more.jsonl.gz": gzip.compress(jsonl(TICKETS)) + MARK.encode(),
    "answers.jsonl": jsonl({"question": text, "answer": text, "label": MARK} for text in TEXTS),
}
OF_SERIES = {
    "stays.jsonl": jsonl(STAYS),
    "text-in-a-step.jsonl": jsonl([*STAYS, STAYS[0] | {"series": [[1, MARK, 3]]}]),
    "steps.csv": csv(STEPS),
    "bad-step.csv": csv([*STEPS, STEPS[0] | {"step": MARK}]),
    "bad-value.csv": csv([*STEPS, STEPS[0] | {"step": 20, made_up.VARIABLES[0]: MARK}]),
    "repeated-step.csv": csv([*STEPS, STEPS[0]]),
}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def without_a_leak(*arguments):
    run = cli(*arguments)
    assert run.code in (0, 1, 2, 3), run.err
    assert MARK not in "\n".join([run.out, run.err, *(path.read_text() for path in Path().glob("out.*"))]).lower()
    return run


@pytest.mark.parametrize("name", [*OF_TEXTS, *OF_SERIES])
@pytest.mark.one_in(2)
def test_a_marker_in_every_cell_reaches_no_log_and_no_rendering(name):
    Path(name).write_bytes((OF_TEXTS | OF_SERIES)[name])
    model, architectures = SAMPLE_MODEL, ("average", "gru")
    if name in OF_SERIES:
        made_up.save_retain(model := Path("retain.pt"), made_up.retain("retain"))
        architectures = ("retain",)
    options = (*QUICK, "--require", "random", *RENDERINGS)
    if without_a_leak("check", model, name, *options).code != 2:
        without_a_leak("report", "audit", *RENDERINGS)
        without_a_leak("report", "audit", "--json")
    without_a_leak("check", model, name, *options, "--json")
    without_a_leak("check", model, name, *options, "--label-field", "absent")
    if name in ("tickets.csv", "two-labels.jsonl", "bad-value.csv"):
        without_a_leak("batch", model, "--data", name, "--out", "batch", *options, "--json")
    for architecture in architectures:
        without_a_leak("train", name, "--arch", architecture, *TINY)


def test_training_names_the_record_with_a_strange_label_and_no_word():
    train = write_jsonl(Path("train.jsonl"), [{"text": text, "label": n % 2} for n, text in enumerate(TEXTS)])
    dev = write_jsonl(Path("dev.jsonl"), [{"text": TEXTS[0], "label": 1}, {"text": TEXTS[1], "label": MARK}])
    assert_refused(without_a_leak("train", train, "--dev", dev, "--arch", "average", *TINY), "Record 2 of the dev")
    Path("vectors.txt").write_text("unheard 1 2 3 4\nunseen 4 3 2 1\n")
    run = without_a_leak("train", train, "--embeddings", "vectors.txt", "--arch", "average", *TINY)
    assert_refused(run, "no distinct vectors")


def test_an_attributions_file_is_never_quoted():
    stays = write_jsonl(Path("stays.jsonl"), STAYS)
    made_up.save_retain(retain := Path("retain.pt"), made_up.retain("retain"))
    Path("features.json").write_text(json.dumps(made_up.VARIABLES))
    tickets = write_jsonl(Path("tickets.jsonl"), TICKETS)
    span = {"row": 1, "segment": 0, "start": 0, "end": 2, "score": 1, "word": MARK * 2}
    for model, data, spans, cause in (
        (retain, stays, [span], "under another name"),
        (SAMPLE_MODEL, tickets, [span], "stand at their offsets"),
        (SAMPLE_MODEL, tickets, [span | {"score": MARK}], "finite number"),
        (SAMPLE_MODEL, tickets, [span | {"method": MARK + letter} for letter in "ab"], "several methods"),
    ):
        Path("scores.csv").write_bytes(csv(spans))
        assert_refused(without_a_leak("check", model, data, "--attributions", "scores.csv", *RENDERINGS), cause)


def test_the_cell_is_in_the_quote_unless_no_text_is_given():
    for no_text in (False, True):
        with pytest.raises(auditor.AuditError, match="--label-field class; --label-field category") as refusal:
            auditor.audit(SAMPLE_MODEL, TWO_LABELS, no_text=no_text)
        assert (MARK in str(refusal.value.quote)) != no_text


def test_the_notes_of_an_older_report_are_shown_only_at_a_terminal(monkeypatch):
    from auditor._render.formats.terminal import of_audit
    from auditor._render.sections.audit import Account

    stored = Path(shutil.copytree(ROOT / "tests/fixtures/0.2.0/report", "old")) / "run.json"
    run, note = json.loads(stored.read_text()), f"The labels ({MARK}@example.com) do not match."
    run["data"]["notes"].append(note)
    run["notes"].append(note)
    stored.write_text(json.dumps(run))
    assert "withheld" in without_a_leak("report", "old", *RENDERINGS).out
    assert "withheld" in without_a_leak("report", "old", "--json").out
    report = auditor.Report.load("old")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert note in report.run["notes"] and MARK in of_audit(Account(report))


def test_a_killed_run_leaves_no_copy_of_piped_data(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*COMMAND, "check", SAMPLE_MODEL, "-"], stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(jsonl(TICKETS) * 2000)  # more than a pipe holds, so the copy has begun
        process.stdin.flush()
        process.kill()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and MARK.encode() in path.read_bytes()]


@pytest.fixture
def hub(tmp_path):
    """The environment of a process whose hub is a local server with nothing on it, and what that was asked for."""
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
        yield os.environ | settings | {"HF_HUB_CACHE": str(tmp_path / "cache"), "NO_PROXY": "127.0.0.1"}, asked
        server.shutdown()


@pytest.mark.slow
def test_a_local_model_causes_no_request_unless_its_base_is_named(hub):
    environment, asked = hub
    # Only the config says GPT-Neo, since importing that class here would make the request from this process.
    config = {"model_type": "gpt_neo", "num_layers": 1, "attention_types": [[["global"], 1]], "hidden_size": 16}
    tiny.saved("neo", "gpt2")
    Path("neo/config.json").write_text(json.dumps(config))
    tiny.model().save_pretrained("local")
    stated = json.loads(Path("local/config.json").read_text())
    Path("local/config.json").write_text(json.dumps(stated | {"_name_or_path": "pretrain/private"}))
    data = write_jsonl(Path("data.jsonl"), TICKETS)
    assert_refused(cli_process("check", "neo", data, env=environment), "GPTNeoForSequenceClassification")
    assert_refused(cli_process("check", "local", data, env=environment), "no tokenizer files")
    assert asked == []
    cli_process("check", "local", data, "--base", "someone/named", env=environment)
    assert any("someone/named" in path for path in asked)


def test_the_cached_tokenizer_of_the_model_that_was_fine_tuned_still_serves(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository, revision = tmp_path / "cache/models--someone--base", "a" * 40
    tiny.tokenizer().save_pretrained(repository / "snapshots" / revision)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(revision)
    tiny.model().save_pretrained("local")
    stated = json.loads(Path("local/config.json").read_text())
    Path("local/config.json").write_text(json.dumps(stated | {"_name_or_path": "someone/base"}))
    report = auditor.audit("local", TICKETS, methods="random", require="random", checks="erasure", examples=4)
    assert "The tokenizer is that of someone/base." in report.run["notes"]
