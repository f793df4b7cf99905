"""The columns of a file of heatmaps, by which it is also recognised."""

import json
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_KIND = "auditor-heatmaps"
FORMAT = f"{_KIND}-1"
SCHEMA = pa.schema(
    {
        "row": pa.int64(),
        "method": pa.string(),
        "segment": pa.int32(),
        "start": pa.int32(),
        "end": pa.int32(),
        "text": pa.string(),
        "score": pa.float64(),
        "class": pa.string(),
        "prediction": pa.string(),
        "probability": pa.float64(),
        "target_start": pa.int32(),
        "target_end": pa.int32(),
        "signed": pa.bool_(),
        "truncated": pa.bool_(),
        "skipped": pa.string(),
        "id": pa.string(),
        "model_sha256": pa.string(),
        "format": pa.string(),
    },
    metadata={"format": FORMAT},
)
_LONGEST_LINE = 1 << 24


def holds_heatmaps(path: Path) -> bool:
    """A file that has been given another column is the user's own."""
    with suppress(pa.ArrowException, ValueError, RecursionError), path.open("rb") as file:
        if file.read(4) == b"PAR1":
            schema = pq.read_schema(file)
            return schema.names == SCHEMA.names and (schema.metadata or {}).get(b"format", b"").startswith(
                _KIND.encode()
            )
        file.seek(0)
        first = json.loads(file.readline(_LONGEST_LINE))
        return isinstance(first, dict) and list(first) == SCHEMA.names and str(first["format"]).startswith(_KIND)
    return False
