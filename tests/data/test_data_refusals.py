"""Bad data and data past the limits: one message, with the place and the remedy."""

import contextlib
import gzip
import json
import random

import pytest
from support import SAMPLE_MODEL, assert_refused, cli
from test_data_formats import CSV, FORMATS, JSONL, PAIRS, lines, read, saved

from auditor._data.limits import MAX_COLUMNS, MAX_NESTING, MAX_RECORD_CHARACTERS
from auditor._util.errors import AuditError

GOOD = '{"text": "good enough"}'
BAD_FILES = {
    "cut.jsonl": (f'{GOOD}\n\n{{"text": "cut\n{GOOD}\n', "line 3 is not valid JSON"),
    "first-line": (f"oops\n{GOOD}\n{GOOD}\n", "line 1 is not valid JSON"),
    "two-on-a-line.jsonl": (f"{GOOD}\n{GOOD}{GOOD}\n", "line 2 is not valid JSON"),
    "python-repr.txt": ("{'text': 'a b'}\n{'text': 'c d'}\n", "line 1 is not valid JSON"),
    "number.jsonl": (f"{GOOD}\n7\n", "line 2 is not a record"),
    "nested-text.jsonl": (f'{GOOD}\n{{"text": {{"en": "a b"}}}}\n', "record 2 has a dict in 'text'"),
    "no-comma.json": (f"[\n{GOOD},\n{GOOD}\n{GOOD}\n]", "line 4 is not valid JSON"),
    "inside.json": (f'[\n{GOOD},\n{{\n"text": oops}}\n]', "line 4 is not valid JSON"),
    "cut.json": (f"[\n{GOOD},\n{GOOD}", "cut short"),
    "two-arrays.json": (f"[\n{GOOD}\n]\n[\n{GOOD}\n]", "line 4 comes after the end"),
    "splits.json": (f'{{"train": [{GOOD}], "test": [{GOOD}]}}', "several lists"),
    "wide.csv": (CSV + "good, but slow,positive\n", "line 26 has 3 cells"),
    "short.tsv": ("text\tlabel\na b\t1\nc d\ne f\t0\n", "line 3 has 1 cell"),
    "headless-wide.csv": (lines("{text},{label}", [("a b", 1)] * 20 + [("c, d", 0)]), "line 21 has 3 cells"),
    "open-quote.csv": ('text,label\n"a, b",1\n"c, d,0\ne f,1\n', "line 3 opens a quote"),
    "cut-quoted.csv": ('"text","label"\n' + '"a b","1"\n' * 9 + '"c d","', "line 11 opens a quote"),
    "unlabelled-line.txt": ("0 a b\n1 c d\n" * 9 + "e f\n", "line 19 does not start with a label"),
    "mixed.csv": ("text\ncafé one\ncafé two\n".encode() + "café three\n".encode("latin-1"), "line 4 has bytes"),
    "empty.jsonl": ("", "no records"),
    "blank.txt": ("\n \n", "no records"),
    "empty.json": ("[]", "no records"),
    "header.csv": ("text,label\n", "no records"),
    "numbers.csv": ("id,age\n1,30\n2,40\n", "no usable text"),
    "cut.gz": (gzip.compress(JSONL.encode())[:-20], "Cannot read"),
    "cut.parquet": (FORMATS["a.parquet"][0][:-20], "Cannot read"),
    "cut.arrow": (FORMATS["stream.arrow"][0][:-200], "Cannot read"),
    "cut.xlsx": (FORMATS["a.xlsx"][0][:-200], "Cannot read"),
    "pointer.parquet": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "page.csv": ("<!DOCTYPE html>\n<title>Sign in first</title>", "web page"),
    "frame.pkl": (b"\x80\x04\x95", "pickle"),
    "swapped.pt": (SAMPLE_MODEL.read_bytes(), "model comes first"),
    "noise": (random.Random(0).randbytes(3000), "not text"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name):
    content, words = BAD_FILES[name]
    with pytest.raises(AuditError, match=words) as refusal:
        read(saved(tmp_path, name, content))
    assert name in str(refusal.value)


def test_the_command_exits_with_2(tmp_path):
    def check(data):
        return cli("check", SAMPLE_MODEL, data, "--out", tmp_path / "audit")

    assert_refused(check(tmp_path / "absent.csv"), "no data file", "absent.csv")
    assert_refused(check("x" * 5000), "no data file")
    assert_refused(check(saved(tmp_path, "a.jsonl", BAD_FILES["cut.jsonl"][0])), "line 3")
    assert_refused(check(saved(tmp_path, "a.csv", "text,label\n,1\nword,0\n")), "no usable text")
    assert_refused(check(tmp_path), "is a folder")
    assert not (tmp_path / "audit").exists()


@pytest.mark.parametrize(
    "template", ['{"text": "a b"}\n{"text": "%s"}', '[{"text": "a b"},\n{"text": "%s"}]', "text,label\n%s,1", "a b\n%s"]
)
def test_a_record_past_the_size_limit_is_refused(tmp_path, template):
    path = saved(tmp_path, "a", template % ("x" * (MAX_RECORD_CHARACTERS + 1)))
    with pytest.raises(AuditError, match="line 2 is over the limit of 10,000,000"):
        read(path)


def test_a_book_in_one_cell_is_within_the_limit(tmp_path):
    book = "A long, long story.\n" * 20_000
    assert read(saved(tmp_path, "a.csv", f'text,label\n"{book}",1\na b,0\n'))[1] == [(book, "1"), ("a b", "0")]


@pytest.mark.parametrize("around", ["%s", "[%s]"])
def test_nesting_is_read_up_to_the_limit_and_no_further(tmp_path, around):
    def nested(levels):
        record = '{"text": "a [b [c", "more": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"
        return saved(tmp_path, "a.json", around % record)

    assert read(nested(MAX_NESTING))[1] == [("a [b [c", None)]
    for levels in (MAX_NESTING + 1, 100_000):
        with pytest.raises(AuditError, match="line 1 is nested past the limit"):
            read(nested(levels))


def test_columns_that_never_end_are_refused(tmp_path):
    content = "".join(json.dumps({"text": "a b", f"key {n}": 1}) + "\n" for n in range(MAX_COLUMNS))
    with pytest.raises(AuditError, match="20,000 columns"):
        read(saved(tmp_path, "a.jsonl", content))


@pytest.mark.parametrize("name", FORMATS)
def test_damage_never_crashes_a_reader(tmp_path, name):
    content, rng = FORMATS[name][0], random.Random(name)
    for _ in range(4):
        damaged = bytearray(content.encode() if isinstance(content, str) else content)
        for at in rng.sample(range(len(damaged)), 3):
            damaged[at] = rng.choice(b'",\t\n{[\0\xff7')
        with contextlib.suppress(AuditError):
            assert len(read(saved(tmp_path, name, bytes(damaged)))[1]) <= len(PAIRS) + 8
