"""Reads one source of `--attributions`: a file, a table, or another library's objects."""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from auditor._data.formats import open_table
from auditor._data.formats.table import Table
from auditor._data.heatmaps.heatmaps import Heatmaps
from auditor._data.heatmaps.objects import is_entry, read_objects
from auditor._data.heatmaps.placing import placed
from auditor._data.heatmaps.tables import HEADER, read_table
from auditor._data.records.dataset import Dataset
from auditor._util.errors import AuditError
from auditor._util.paths import split_part


def read_heatmaps(
    source: Any, dataset: Dataset, known_methods: Collection[str] = (), name: str = "attributions"
) -> Heatmaps:
    """Refuses heatmaps that were not made for these records. `name` is for a source that is no file.

    A message may name only `known_methods`. Any other name in the column `method` is the file's own text.
    """
    if isinstance(source, str | os.PathLike):
        heatmaps = read_table(*_open(os.fspath(source)), dataset, known_methods)
    elif _is_table(source := _listed(source, name)):
        heatmaps = read_table(replace(open_table(source, HEADER), name=name), None, dataset, known_methods)
    else:
        entries = read_objects(source, name)
        content = hashlib.sha256()
        for each in entries:
            content.update(ascii((each.tokens, each.claim, [(c, s.tolist()) for c, s in each.scores.items()])).encode())
        heatmaps = placed(Heatmaps(name, content.hexdigest(), {}), entries, dataset)
    if not any(heatmaps.by_row.values()):
        raise AuditError(f"{heatmaps.name} has no scores. Give a table with the columns row, word and score.")
    if heatmaps.own_offsets:
        _check_fit(heatmaps, dataset)
    return heatmaps


def _open(name: str) -> tuple[Table, str | None]:
    path, part = split_part(name)
    if part is None or path.lower().endswith((".xlsx", ".xlsm")):
        return open_table(name, HEADER), None
    return replace(open_table(path, HEADER), name=name), part


def _listed(source: Any, name: str) -> Any:
    """A generator can be read only once."""
    if hasattr(source, "shape") or hasattr(source, "local_exp") or isinstance(source, Mapping | tuple):
        return source
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        if hasattr(source, "word_attributions"):
            return [source]
        raise AuditError(
            f"{name} is a {type(source).__name__}. Give a file's path, a table, a shap.Explanation, "
            "or a list with a heatmap for each record."
        )
    return list(source)


def _is_table(source: Any) -> bool:
    if isinstance(source, list | tuple):
        return any(map(is_entry, source))
    return isinstance(source, Mapping) or hasattr(source, "columns")


def _check_fit(heatmaps: Heatmaps, dataset: Dataset) -> None:
    fit, total = dataset.heatmap_rules.fit(heatmaps.name, heatmaps.by_row), 0
    for record in dataset.records():
        total = record.row
        fit.add(record)
    fit.check(total)
