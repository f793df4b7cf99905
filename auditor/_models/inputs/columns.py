"""Other cells of a record that a model reads beside its text. They are held fixed."""

import json
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from auditor._data import Record
from auditor._util.errors import AuditError

COLUMNS = "columns"  # among the inputs: the cells, as JSON
_BLOCK = 256  # bytes. Inputs of one shape share a pass


def packed(record: Record, names: Sequence[str]) -> np.ndarray:
    if missing := [name for name in names if name not in record.given]:
        raise AuditError(
            f"The model also reads the column {missing[0]}, which a text alone lacks. Give it a data file."
        )
    text = json.dumps({name: record.given[name] for name in names}, default=str).encode()
    return np.frombuffer(text.ljust(len(text) - len(text) % -_BLOCK), dtype=np.uint8)


def unpacked(rows: Tensor) -> dict[str, Tensor | list[Any]]:
    """By name: a float tensor of numbers or of lists of them, or else a list."""
    cells = [json.loads(row.tobytes()) for row in rows.cpu().numpy()]
    return {name: _column([own[name] for own in cells], rows.device) for name in cells[0]}


def _column(cells: list[Any], device: torch.device) -> Tensor | list[Any]:
    is_numeric = all(isinstance(each, Real) for each in np.array(cells, dtype=object).flat)
    return torch.tensor(cells, dtype=torch.get_default_dtype(), device=device) if is_numeric else cells
