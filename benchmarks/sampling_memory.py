"""Memory and time to draw a sample from a million records, against a thousand, in each format.

python benchmarks/sampling_memory.py [FORMAT...]

Each figure comes from a fresh process, and covers detection and the first page of the draw. Needs Linux.
"""

import csv
import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

Rows = Iterator[dict[str, Any]]

FEW, MANY = 1_000, 1_000_000
LONG_WORDS = 20_000
FEWER = {"long.jsonl": 10_000, "xlsx": 100_000}  # a million of these would fill a disk, or take many minutes


def records(count: int, words: int = 20) -> Rows:
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices("abcdefghij", k=4)) for _ in range(5000)]
    texts = [" ".join(rng.choices(vocabulary, k=words - 1)) for _ in range(200)]
    return ({"text": f"{texts[n % 200]} w{n}", "label": n % 2} for n in range(count))


def write_jsonl(path: Path, rows: Rows) -> None:
    with gzip.open(path, "wt", compresslevel=1) if path.suffix == ".gz" else path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def write_json(path: Path, rows: Rows) -> None:
    with path.open("w") as file:
        file.writelines(("," if number else "[") + json.dumps(row) for number, row in enumerate(rows))
        file.write("]")


def write_csv(path: Path, rows: Rows) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["text", "label"])
        writer.writeheader()
        writer.writerows(rows)


def write_fasttext(path: Path, rows: Rows) -> None:
    with path.open("w") as file:
        file.writelines(f"__label__{row['label']} {row['text']}\n" for row in rows)


def write_columnar(path: Path, rows: Rows) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_batches(map(pa.RecordBatch.from_pylist, iter(lambda: list(islice(rows, 1000)), [])))
    with (pq.ParquetWriter if path.suffix == ".parquet" else pa.ipc.new_stream)(str(path), table.schema) as file:
        file.write_table(table)


def write_xlsx(path: Path, rows: Rows) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(["text", "label"])
    for row in rows:
        sheet.append(list(row.values()))
    book.save(path)


WRITERS = {
    "jsonl": write_jsonl,
    "jsonl.gz": write_jsonl,
    "json": write_json,
    "csv": write_csv,
    "txt": write_fasttext,
    "parquet": write_columnar,
    "arrow": write_columnar,
    "xlsx": write_xlsx,
    "long.jsonl": write_jsonl,  # records of 100,000 characters
}


def draw(path: str) -> None:
    from auditor._data import Fields, open_dataset
    from auditor._data.sampling import pages

    began = time.process_time()
    page = next(pages(open_dataset(path, Fields()), 0))
    # Unlike ru_maxrss, this does not start from the parent's peak.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
    print(json.dumps([page.total, peak, time.process_time() - began]))


def measure(name: str, count: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"data.{name}"
        WRITERS[name](path, records(count, LONG_WORDS) if name.startswith("long") else records(count))
        done = subprocess.run([sys.executable, __file__, "--draw", path], check=True, stdout=subprocess.PIPE)
    total, peak, seconds = json.loads(done.stdout)
    assert total == count
    return peak, seconds


def main(names: list[str]) -> None:
    print("format        records  extra MB  memory ratio  CPU s  time ratio")
    for name in names or WRITERS:
        many = FEWER.get(name, MANY)
        (small, quick), (large, slow) = measure(name, FEW), measure(name, many)
        ratios = f"{large / small:13.2f} {slow:6.1f} {slow / quick:11.0f}"
        print(f"{name:11} {many:9,} {large - small:9.0f} {ratios}", flush=True)


if __name__ == "__main__":
    draw(sys.argv[2]) if sys.argv[1:2] == ["--draw"] else main(sys.argv[1:])
