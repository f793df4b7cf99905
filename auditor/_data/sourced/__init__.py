"""A generator's data: a question, the documents to answer it from, and perhaps the answer that was served."""

from auditor._data.sourced.reading import KIND, has_sources, read_sourced
from auditor._data.sourced.record import Document, SourcedRecord, sourced, typed

__all__ = ["KIND", "Document", "SourcedRecord", "has_sources", "read_sourced", "sourced", "typed"]
