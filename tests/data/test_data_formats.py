"""Every format gives back the records that were written into it."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import random
import threading
from unittest import mock

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import orc
from support import SAMPLE_MODEL, sample_records

import auditor
from auditor._data import Fields, open_dataset
from auditor._data.labels import label_text, match_labels
from auditor._util.errors import AuditError

RECORDS = sample_records(24)
PAIRS = [(record["text"], record["label"]) for record in RECORDS]
HEADER = [("text", "label")]


def delimited(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def lines(template, pairs=PAIRS):
    return "".join(template.format(text=text, label=label) + "\n" for text, label in pairs)


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def columnar(writer, table=None):
    table = table or pa.Table.from_pylist(RECORDS)
    sink = pa.BufferOutputStream()
    with writer(sink, table.schema) as file:
        file.write_table(table)
    return sink.getvalue().to_pybytes()


def orc_file(**options):
    sink = pa.BufferOutputStream()
    orc.write_table(pa.Table.from_pylist(RECORDS), sink, **options)
    return sink.getvalue().to_pybytes()


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(data, **fields):
    dataset = open_dataset(data, Fields(**fields))
    return dataset, [(record.text, label_text(record.label)) for record in dataset.records()]


JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
CSV = delimited(HEADER + PAIRS)
COLUMNS = {name: [record[name] for record in RECORDS] for name in ("text", "label")}
FORMATS = {
    "a.jsonl": (JSONL, "JSON Lines, UTF-8"),
    "lines-named.json": (JSONL, "JSON Lines"),
    "joined-with-boms.jsonl": (JSONL.replace("{", "\ufeff{"), "with a BOM"),
    "mac.jsonl": (JSONL.replace("\n", "\r"), "JSON Lines"),
    "array.json": (json.dumps(RECORDS), "JSON array"),
    "indented.json": (json.dumps(RECORDS, indent=2), "JSON array"),
    "jq.json": ("\n".join(json.dumps(record, indent=2) for record in RECORDS), "JSON,"),
    "wrapped.json": (json.dumps({"version": 1, "data": RECORDS}, indent=0), "JSON,"),
    "columns.json": (json.dumps(COLUMNS), "JSON,"),
    "pandas.json": (json.dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}), "JSON,"),
    "split.json": (json.dumps({"columns": HEADER[0], "data": PAIRS}), "JSON,"),
    "tuples.json": (json.dumps(PAIRS), "JSON array"),
    "a.csv": (CSV, "comma-separated, UTF-8, quoted, header"),
    "excel.csv": ("\ufeff" + delimited(HEADER + PAIRS, delimiter=";"), "semicolon-separated, UTF-8 with a BOM"),
    "all-quoted.csv": (delimited(HEADER + PAIRS, quoting=csv.QUOTE_ALL), "quoted"),
    "padded.csv": ("label, text\n" + lines('{label}, "{text}"'), "comma-separated"),
    "headless.csv": (delimited(PAIRS), "no header"),
    "headless-label-first": (delimited(pair[::-1] for pair in PAIRS), "no header"),
    "foreign.csv": (delimited([("Bewertung", "Stimmung"), *PAIRS]), ", header"),
    "pandas-numbered.csv": (delimited([("", 0, 1), *((n, *pair) for n, pair in enumerate(PAIRS))]), ", header"),
    "unnamed-tail.csv": (delimited([("v1", "v2", "", ""), *((b, a, "", "") for a, b in PAIRS)]), ", header"),
    "titled.csv": ("Reviews\nExported,today\n\n" + CSV + ",\n,\n", ", header"),
    "sep.csv": ("sep=;\n" + delimited(HEADER + PAIRS, delimiter=";"), "semicolon"),
    "joined.csv": (delimited(HEADER + PAIRS[:9] + HEADER + PAIRS[9:]), ", header"),
    "a.tsv": (delimited(HEADER + PAIRS, delimiter="\t"), "tab-separated"),
    "unicode-text.txt": (delimited(HEADER + PAIRS, delimiter="\t").encode("utf-16"), "UTF-16"),
    "no-bom.txt": (delimited(HEADER + PAIRS, delimiter="\t").encode("utf-16-be"), "UTF-16-be"),
    "r.tsv": (delimited([*HEADER, *((n, *pair) for n, pair in enumerate(PAIRS, 1))], delimiter="\t"), ", header"),
    "r.txt": (
        delimited([*HEADER, *((n, *pair) for n, pair in enumerate(PAIRS, 1))], delimiter=" ", quoting=csv.QUOTE_ALL),
        "space-separated",
    ),
    "bars.txt": (delimited(HEADER + PAIRS, delimiter="|"), "bar-separated"),
    "fasttext.txt": (lines("__label__{label} {text}"), "fastText"),
    "fasttext-last.txt": (lines("{text} __label__{label}"), "fastText"),
    "label-first.dev": (lines("{label} {text}"), "lines of label and text"),
    "label-last.txt": (lines("{text}@{label}"), "lines of text and label"),
    "a.jsonl.gz": (gzip.compress(JSONL.encode()), "JSON Lines, UTF-8, gzip"),
    "a.csv.bz2": (bz2.compress(CSV.encode()), "bzip2"),
    "a.csv.xz": (lzma.compress(CSV.encode()), "xz"),
    "a.parquet": (columnar(pq.ParquetWriter), "Parquet"),
    "a.parquet.gz": (gzip.compress(columnar(pq.ParquetWriter)), "Parquet, gzip"),
    "stream.arrow": (columnar(pa.ipc.new_stream), "Arrow"),
    "a.feather": (columnar(pa.ipc.new_file), "Arrow"),
    "a.orc": (orc_file(), "ORC"),
    "stripes.gz": (gzip.compress(orc_file(stripe_size=1, batch_size=5, compression="zstd")), "ORC, gzip"),
    "orcid.csv": (delimited([("ORCID", *HEADER[0]), *((n, *pair) for n, pair in enumerate(PAIRS))]), "comma"),
    "a.xlsx": (workbook(Data=HEADER + PAIRS), "xlsx, sheet 'Data', header"),
    "headless.xlsx": (workbook(Data=PAIRS), "no header"),
    "notes-first.xlsx": (workbook(Notes=[["Ask me first"]], Data=[["Reviews"], [], *HEADER, *PAIRS]), "'Data'"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_records_and_says_how_it_was_read(tmp_path, name):
    content, words = FORMATS[name]
    dataset, records = read(saved(tmp_path, name, content))
    assert records == PAIRS
    assert words in dataset.format
    assert [record.row for record in dataset.records()] == list(range(1, len(PAIRS) + 1))


def test_each_format_gives_identical_numbers(tmp_path):
    def numbers(data):
        report = auditor.audit(SAMPLE_MODEL, data, require="loo", methods="loo", checks="erasure")
        return [table.to_pylist() for table in (report.summary, report.examples, report.attributions)]

    expected = numbers(RECORDS)
    for name in ("array.json", "excel.csv", "a.tsv", "fasttext.txt", "a.parquet", "stream.arrow", "a.xlsx"):
        assert numbers(saved(tmp_path, name, FORMATS[name][0])) == expected, name


AWKWARD = st.text(st.sampled_from("ab ,;|\t\"'\n\\é主\x85\u2028"), max_size=12).map("some words {}".format)


@given(
    st.lists(AWKWARD, min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_comes_back_unaltered(tmp_path_factory, texts, separator, quoting):
    pairs = [(text, str(number % 2)) for number, text in enumerate(texts)]
    content = delimited(HEADER + pairs, delimiter=separator, quoting=quoting)
    dataset, records = read(saved(tmp_path_factory.getbasetemp(), "written.csv", content))
    if records != pairs:  # a quoted cell that looks like whole rows of a TSV has two readings
        assert separator == "\t" and "if quotes can join lines" in dataset.notes[0]


@given(st.lists(st.text(min_size=1), min_size=1, max_size=5), st.sampled_from([None, 1]), st.integers(1, 9))
def test_a_json_array_may_be_cut_into_chunks_anywhere(tmp_path_factory, texts, indent, chunk):
    content = json.dumps([{"text": text, "label": 1.5e3, "more": [None, True]} for text in texts], indent=indent)
    with mock.patch("auditor._data.formats.json_files._CHUNK", chunk):
        assert read(saved(tmp_path_factory.getbasetemp(), "cut.json", content))[1] == [(t, "1500") for t in texts]


@pytest.mark.parametrize("clean_rows", [0, 1500])
def test_stray_quotes_in_a_tsv_swallow_no_rows_wherever_they_are(tmp_path, clean_rows):
    pairs = [(f"plain text {n}", "1") for n in range(clean_rows)]
    pairs += [('"Opens here', "0"), ("goes on\x85 here", "1"), ('and closes"', "0"), ('"Whole"', "1")]
    dataset, records = read(saved(tmp_path, "a.txt", lines("{text}\t{label}", HEADER + pairs)))
    assert records == pairs and "quotes as text" in dataset.format


def test_quotes_escaped_with_backslashes(tmp_path):
    content = "text,label\n" + '"she said \\"no, thanks\\" twice",0\n' * 2
    assert read(saved(tmp_path, "a.csv", content))[1] == [('she said "no, thanks" twice', "0")] * 2


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a"])
@pytest.mark.parametrize(
    "texts",
    [
        [text for text, _ in PAIRS],
        ["Good food, slow service", "Well, it was fine", "Nice place, rude staff"],
        ["[laughs] that was fun", '"Great" is too kind', "3 stars at most"],
        ["菜很好吃,送餐慢", "分量太少了,不推荐,别买", "还不错"],
        [" ".join(random.Random(seed).choices(["good", "bad", "film", "plot"], k=6)) for seed in range(60)],
    ],
)
def test_prose_is_not_taken_for_a_table(tmp_path, name, texts):
    assert read(saved(tmp_path, name, "\n".join(texts)))[1] == [(text, None) for text in texts]


def test_first_words_that_may_be_labels_stop_until_an_option_settles_it(tmp_path):
    pairs = [(text, {"positive": "sports", "negative": "money"}[label]) for text, label in PAIRS]
    path = saved(tmp_path, "a.txt", lines("{label} {text}", pairs))
    with pytest.raises(AuditError, match=r"--text-field 2.*--text-field line"):
        read(path)
    assert read(path, text="2")[1] == pairs
    assert read(path, text="line")[1] == [(f"{label} {text}", None) for text, label in pairs]


def test_what_was_skipped_or_replaced_is_noted_once(tmp_path):
    titled, _ = read(saved(tmp_path, "a.csv", FORMATS["titled.csv"][0]))
    assert titled.notes == ["2 title rows above the table skipped."]
    dataset, records = read(saved(tmp_path, "a.jsonl", '{"id": 0}\n{"text": "half \\ud83d a pair"}\n'))
    assert records == [("", None), ("half \ufffd a pair", None)]
    assert [record.id for record in dataset.records()] == ["0", None]
    missing, replaced = dataset.notes
    assert "record 1" in missing and "missing" in missing and "record 2" in replaced and "surrogates" in replaced


def test_standard_input_can_be_read_twice_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV.encode()))))
    dataset, records = read("-")
    assert records == PAIRS and len(list(dataset.records())) == len(PAIRS)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_text, args=[JSONL])
    writer.start()
    assert read(tmp_path / "pipe")[1] == PAIRS
    writer.join()


def test_a_folder_saved_by_datasets_gives_its_shards_and_class_names(tmp_path):
    features = {"text": {"_type": "Value"}, "label": {"_type": "ClassLabel", "names": ["positive", "negative"]}}
    numbers = [int(label == "negative") for _, label in PAIRS]
    table = pa.table(COLUMNS | {"label": [*numbers[:-1], -1]})
    table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    for split in ("test", "train"):
        (tmp_path / split).mkdir()
        saved(tmp_path / split, "state.json", "{}")
        saved(tmp_path / split, "cache-1f.arrow", columnar(pa.ipc.new_stream))
        for shard, part in enumerate((table[:10], table[10:])):
            saved(tmp_path / split, f"data-0000{shard}-of-00002.arrow", columnar(pa.ipc.new_stream, part))
    with pytest.raises(AuditError, match=r"several splits.*test.*train"):
        read(tmp_path)
    dataset, records = read(tmp_path / "test")
    assert records == [*PAIRS[:-1], (PAIRS[-1][0], None)]
    labels = [record.label for record in dataset.records()]
    assert match_labels(labels, ["negative", "positive"]).classes == {"negative": 0, "positive": 1}
    assert match_labels(labels, ["LABEL_0", "LABEL_1"]).classes == {"positive": 0, "negative": 1}
    (tmp_path / "test" / "data-00001-of-00002.arrow").unlink()
    with pytest.raises(AuditError, match="1 of its 2 shards"):
        read(tmp_path / "test")


@pytest.mark.parametrize("name", ["part.{0}.parquet", "test-{0:05}-of-00012-{1:016x}.parquet"])
def test_shards_are_read_in_the_order_of_their_numbers(tmp_path, name):
    for number in range(12):
        part = pa.Table.from_pylist(RECORDS[2 * number : 2 * number + 2])
        saved(tmp_path, name.format(number, random.Random(number).getrandbits(64)), columnar(pq.ParquetWriter, part))
    assert read(tmp_path)[1] == PAIRS


@pytest.mark.parametrize(
    ("start", "line"),
    [
        ("", "{word}\t{tag}"),
        ("-DOCSTART- -X- -X- O\n\n", "{word} NN I-NP {tag}"),
        ("# sent_id = 1\n", "{n}\t{word}\t_\t{tag}\t_\t_\t0\troot\t_\t_"),
    ],
)
def test_conll_is_read_as_sentences(tmp_path, start, line):
    sentences = [("Ann went home , alone", ["B-PER", "O", "B-place", "O", "O"]), ('" # 1', ["O", "O", "O"])] * 2
    blocks = (enumerate(zip(text.split(), tags, strict=True), 1) for text, tags in sentences)
    content = "\n".join("".join(line.format(n=n, word=w, tag=t) + "\n" for n, (w, t) in block) for block in blocks)
    dataset = open_dataset(saved(tmp_path, "dev.txt", start + content), Fields())
    assert [(record.text, record.label) for record in dataset.records()] == sentences


def test_rival_sheets_stop_until_one_is_named(tmp_path):
    path = saved(tmp_path, "a.xlsx", workbook(train=HEADER + PAIRS[:20], test=HEADER + PAIRS[20:]))
    with pytest.raises(AuditError, match=r"a\.xlsx#train"):
        read(path)
    assert read(f"{path}#test")[1] == PAIRS[20:]


def test_squad_in_its_own_layout(tmp_path):
    paragraph = {"context": "Ann has a cat.", "qas": [{"id": "q1", "question": "Who has it?", "answers": []}]}
    path = saved(tmp_path, "a.json", json.dumps({"data": [{"title": "A long title", "paragraphs": [paragraph]}]}))
    (record,) = open_dataset(path, Fields()).records()
    assert (record.text, record.pair, record.id) == ("Ann has a cat.", "Who has it?", "q1")


def test_a_lone_record_is_not_taken_for_a_wrapper(tmp_path):
    record = {"context": "Ann has a cat.", "question": "Who has it?", "answers": [{"text": "Ann"}]}
    assert read(saved(tmp_path, "a.jsonl", json.dumps(record)), label="none")[1] == [("Ann has a cat.", None)]


def test_python_objects():
    class Frame:
        columns = ("text", "label")

        def __iter__(self):
            return iter(self.columns)

        def to_dict(self, orient):
            return {"records": RECORDS}[orient]

    for data in (RECORDS, iter(RECORDS), COLUMNS, PAIRS, pa.table(COLUMNS), Frame()):
        assert read(data)[1] == PAIRS
    assert read(COLUMNS["text"])[1] == [(text, None) for text, _ in PAIRS]


@pytest.mark.shared_data
def test_files_as_found_match_their_index(shared):
    folder = shared / "as-found"
    renamed = {
        "first token": "label",
        "__label__ prefix": "label",
        "after first space": "text",
        "after the tab": "text",
    }
    entries = list(csv.DictReader((folder / "INDEX.tsv").read_text().splitlines(), delimiter="\t"))
    assert entries
    for entry in entries:
        try:
            dataset, records = read(folder / entry["file"])
        except AuditError as error:
            number = entry["label"].removeprefix("column ")
            assert f"--label-field {number}" in str(error)
            dataset, records = read(folder / entry["file"], label=number)
        assert len(records) == int(entry["examples"])
        assert len({label for _, label in records}) == int(entry["distinct_labels"])
        texts = " + ".join(filter(None, [dataset.fields.text, dataset.fields.pair]))
        assert [texts, dataset.fields.label] == [renamed.get(entry[role], entry[role]) for role in ("text", "label")]
