"""Records that are already values: parsed JSON, or a caller's Python objects."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from auditor._data.formats.table import Row, Table, numbered
from auditor._data.limits import check_width
from auditor._data.names import KNOWN, plain_name
from auditor._util.errors import AuditError

OBJECTS = "Python objects"


def table_of(
    values: Callable[[], Iterable[tuple[int, Any]]], format: str, name: str, unit: str, one_object: bool = False
) -> Table:
    """`values` gives each value with the number of its `unit`. All are looked at, since any may add a column.

    A key that most records have is a name, and any other may be an id. That proves nothing of records that were
    made from `one_object`, so there a well-known name must stand among the keys.
    """

    def rows() -> Iterator[Row]:
        first: type | None = None
        for number, value in values():
            kind = dict if type(value) is dict else _kind_of(value)
            first = first or kind
            if kind is None or kind is not first:
                like = "like those before it" if first else "that can be read"
                raise AuditError(f'{name}, {unit} {number} is not a record {like}. Write each as {{"text": "..."}}.')
            if kind is dict:
                yield value
            else:
                yield {"text": value} if kind is str else {numbered(index): cell for index, cell in enumerate(value)}

    keys: Counter[str] = Counter()
    total = 0
    for row in rows():
        total += 1
        keys.update(iter(row))
        check_width(len(keys), name)
    doubted = (one_object or total == 1) and not any(plain_name(key) in KNOWN for key in keys)
    private = frozenset(key for key, count in keys.items() if doubted or count <= total / 2)
    return Table(format, list(keys), rows, private=private)


def _kind_of(value: Any) -> type | None:
    if isinstance(value, Mapping):
        return dict
    return str if isinstance(value, str) else list if isinstance(value, list | tuple) else None


def records_within(whole: Any, name: str) -> list[Any] | None:
    """The records of a document that is one object; None if that object is itself the only record."""
    if not isinstance(whole, Mapping) or not whole:
        return None
    if any(isinstance(value, str) and plain_name(key) in KNOWN for key, value in whole.items()):
        return None
    if isinstance(whole.get("columns"), list) and _is_list_of(whole.get("data"), list):
        return [dict(zip(map(str, whole["columns"]), cells, strict=False)) for cells in whole["data"]]
    parts = list(whole.values())
    if all(isinstance(part, Mapping) for part in parts):
        return _from_mappings(whole)
    tables = [key for key, part in whole.items() if _is_list_of(part, Mapping)]
    if len(tables) > 1:
        raise AuditError(
            f"{name} holds several lists of records. Save one in its own file.", quote=", ".join(map(str, tables[:5]))
        )
    if tables:
        return [record for item in whole[tables[0]] for record in _questions_in(item)]
    is_columns = all(isinstance(part, list) for part in parts) and len({len(part) for part in parts}) == 1
    if is_columns and not {"tokens", "words"} & set(whole):
        return [dict(zip(whole, cells, strict=True)) for cells in zip(*parts, strict=True)]
    return None


def _is_list_of(value: Any, kind: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _from_mappings(whole: Mapping[str, Any]) -> list[Any]:
    """Either columns that map row numbers to cells, as pandas writes them, or records by their ids."""
    rows = dict.fromkeys(key for part in whole.values() for key in part)
    if all(str(key).isdecimal() for key in rows):
        return [{column: cells.get(row) for column, cells in whole.items()} for row in rows]
    return [{"id": key, **record} for key, record in whole.items()]


def _questions_in(item: Mapping[str, Any]) -> list[Any]:
    """SQuAD's own layout nests questions in paragraphs, and those in articles."""
    paragraphs = item.get("paragraphs")
    if not _is_list_of(paragraphs, Mapping) or not all(_is_list_of(part.get("qas"), Mapping) for part in paragraphs):  # type: ignore[union-attr]
        return [item]
    return [{"context": part.get("context"), **asked} for part in item["paragraphs"] for asked in part["qas"]]


def read_objects(data: Any) -> Table:
    features = getattr(data, "features", None)  # of a `datasets.Dataset`
    one_object = isinstance(data, Mapping)
    if hasattr(data, "to_pylist"):
        data = data.to_pylist()
    elif hasattr(data, "to_dicts"):
        data = data.to_dicts()
    elif hasattr(data, "columns") and hasattr(data, "to_dict"):  # iterating a DataFrame gives its column names
        data = data.to_dict("records")
    elif isinstance(data, Mapping):
        if any(hasattr(split, "features") for split in data.values()):
            raise AuditError(f"The data has several splits ({', '.join(map(str, data))}). Pass one of them.")
        data = records_within(data, "The data") or [data]
    if isinstance(data, bytes) or not isinstance(data, Iterable) or hasattr(data, "read"):
        raise AuditError(f"The data is a {type(data).__name__}. Give a file's path, or a list of dicts.")
    listed = [_plain(item) for item in data]
    digest = hashlib.sha256()
    for item in listed:
        digest.update(ascii(item).encode())
    table = table_of(lambda: enumerate(listed, 1), OBJECTS, "The data", "record", one_object)
    described = features.items() if isinstance(features, Mapping) else ()
    names = {column: feature.names for column, feature in described if hasattr(feature, "names")}
    return replace(table, name="records", sha256=digest.hexdigest(), class_names=names)


def _plain(item: Any) -> Any:
    if isinstance(item, Mapping):
        return {str(key): _cell(value) for key, value in item.items()}
    if hasattr(item, "_asdict"):
        return _plain(item._asdict())
    return _cell(item)


def _cell(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, tuple) else value
