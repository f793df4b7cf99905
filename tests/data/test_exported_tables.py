"""Tables as the hub, Spark, pyarrow and R write them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from auditor._data import Fields, open_dataset
from auditor._util.errors import AuditError

ROWS = [
    {"text": f'They said "number {n}", and it was {word}', "label": word, "town": ["a/b c", None][n % 3 == 0]}
    for n, word in enumerate(["good", "bad"] * 6)
]
PAIRS = [(row["text"], row["label"]) for row in ROWS]


def read(path, columns=()):
    return list(open_dataset(path, Fields(), columns).records())


@pytest.mark.parametrize(
    "names",
    [
        ("test-00000-of-00002-9f1c2ab04d7e55aa.parquet", "test-00001-of-00002-be03c1d97a6f4e21.parquet"),
        ("0a5d3e1fc2b94d6e8f7a1b2c3d4e5f60-0.parquet", "f04b9c7de1a24b3c9d8e7f6a5b4c3d2e-0.parquet"),
        tuple(f"part-0000{n}-{c}b1e4c7a-9d2f-4e6b-8a1c-5f7d9e0b2c4a-c000.snappy.parquet" for n, c in enumerate("ae")),
    ],
)
def test_shards_may_be_named_with_hashes(tmp_path, names):
    for name, part in zip(names, (ROWS[:5], ROWS[5:]), strict=True):
        pq.write_table(pa.Table.from_pylist(part), tmp_path / name)
    assert sorted((each.text, each.label) for each in read(tmp_path)) == sorted(PAIRS)
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "train-00000-of-00001-0123456789abcdef.parquet")
    with pytest.raises(AuditError, match=r"several splits|not one saved data set"):
        read(tmp_path)


def test_hive_partitions_give_back_their_columns(tmp_path):
    pq.write_to_dataset(pa.Table.from_pylist(ROWS), tmp_path, ["label", "town"])
    found = [{"text": each.text, "label": each.label, **each.columns} for each in read(tmp_path, ["town"])]
    assert sorted(found, key=str) == sorted(ROWS, key=str)
    before = open_dataset(tmp_path, Fields()).sha256
    (tmp_path / "label=good").rename(tmp_path / "label=great")
    assert open_dataset(tmp_path, Fields()).sha256 != before


def test_partitions_by_split_are_not_mixed(tmp_path):
    rows = [row | {"split": "test" if number < 4 else "train"} for number, row in enumerate(ROWS)]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path, ["split", "label"])
    with pytest.raises(AuditError, match="several splits"):
        read(tmp_path)
    assert len(read(tmp_path / "split=test")) == 4


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("row_name", ["{}", "doc {}"])
@pytest.mark.parametrize("header", [("text", "label"), ("Kommentar", "Urteil")])
def test_the_header_of_rs_write_table_is_one_cell_short(tmp_path, separator, row_name, header):
    lines = [header, *((row_name.format(number), *pair) for number, pair in enumerate(PAIRS, 1))]
    quoted = (['"' + cell.replace('"', '\\"') + '"' for cell in line] for line in lines)
    (path := tmp_path / "table.txt").write_text("".join(separator.join(line) + "\n" for line in quoted))
    assert [(each.text, each.label) for each in read(path)] == PAIRS


def test_r_may_write_no_quotes_or_one_column(tmp_path):
    path = tmp_path / "table.txt"
    path.write_text("text\tlabel\n" + "".join(f"r{n}\t{text}\t{label}\n" for n, (text, label) in enumerate(PAIRS)))
    assert [(each.text, each.label) for each in read(path)] == PAIRS
    path.write_text('"text"\n' + "".join(f'"{n}" "It was {n}, or so"\n' for n in range(1, 9)))
    assert [each.text for each in read(path)] == [f"It was {n}, or so" for n in range(1, 9)]
