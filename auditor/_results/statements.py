"""The tables that an audit of a generator adds: its statements, its documents, and how each citation fared."""

import pyarrow as pa

STATEMENTS, DOCUMENTS, CITATIONS = "statements", "documents", "citations"
_TEXT, _WHOLE, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_NUMBERS = pa.list_(_WHOLE)  # of documents, from 1

STATEMENTS_SCHEMA = pa.schema(
    {"row": _WHOLE, "target": _WHOLE, "text": _TEXT, "start": _WHOLE, "end": _WHOLE, "cited": _NUMBERS}
    | dict.fromkeys(("log_probability", "without_sources", "with_unrelated_source"), _REAL)
    | {"from_memory": _FLAG}
)
DOCUMENTS_SCHEMA = pa.schema({"row": _WHOLE, "document": _WHOLE, "start": _WHOLE, "end": _WHOLE})
CITATIONS_SCHEMA = pa.schema(
    {"row": _WHOLE, "target": _WHOLE, "text": _TEXT, "cited": _NUMBERS, "used": _NUMBERS, "fault": _TEXT}
    | dict.fromkeys(("fall", "lost_without_cited", "lost_with_only_cited", "lost_without_used"), _REAL)
    | {"cited_text": _TEXT, "used_text": _TEXT}
)
# A citation's `fault`, and what it means. The first that applies is given.
FAULTS = {
    "no-such-document": "it cites a document that does not exist",
    "from-memory": "it comes from the model's memory, and needs no source",
    "other-source": "a source that it does not cite decides it",
    "not-enough": "the cited sources alone do not give it",
    "not-needed": "it survives without the cited sources",
    "idle-sources": "most of the cited sources have no bearing on it",
}
