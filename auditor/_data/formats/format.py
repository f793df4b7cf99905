"""What a format is given, and what it provides."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property

from auditor._data.formats.source import Source
from auditor._data.formats.table import Table
from auditor._data.formats.text_file import TextFile, open_text
from auditor._util.errors import AuditError


@dataclass(frozen=True)
class DataFile:
    """A file whose format is not known yet."""

    source: Source
    given: Collection[str]  # the columns that the user asked for, which help to find a header
    sheet: str | None
    named_as_binary: bool
    notes: list[str] = field(default_factory=list)

    @cached_property
    def start(self) -> bytes:
        return self.source.start(512)

    @cached_property
    def text(self) -> TextFile:
        """Refuses a file that is not text, so the formats that ask for this come last."""
        source = self.source
        if self.start and self.named_as_binary:
            raise AuditError(
                f"{source.name} is not the {source.extension} file that its name says. Rename or recopy it."
            )
        text = open_text(source)
        self.notes.extend(text.notes)
        return text


@dataclass(frozen=True)
class Format:
    read: Callable[[DataFile], Table | None]  # None if it does not recognise the content
    binary_extension: str | None = None  # a file so named is never read as text
    has_sheets: bool = False
