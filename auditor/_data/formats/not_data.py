"""Files that are often given by mistake, each with what to do instead."""

import re

from auditor._data.formats.format import DataFile, Format
from auditor._util.errors import AuditError

_NOT_DATA = (
    (rb"version https://git-lfs", "a Git LFS pointer, not the data. Fetch it with `git lfs pull`"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html[\s>])", "a web page, not the data. Download the raw file"),
    (rb"(\xef\xbb\xbf)?\s*<\?xml", "XML. Save it as CSV or JSON Lines"),
    (rb"\xd0\xcf\x11\xe0", "an old or password-protected Office file. Save it as .xlsx or CSV"),
    (rb"\x80[\x02-\x05]", "a pickle, which could run code and is never read as data. Save it as JSON Lines"),
    (rb"%PDF-", "a PDF. Save its texts as plain text, one to a line"),
    (rb"\x28\xb5\x2f\xfd", "compressed with zstd. Pipe it in: `zstd -dc FILE | auditor check MODEL -`"),
    (rb"(?s).{257}ustar[\0 ]", "a tar archive. Unpack it, and name the data file"),
    (rb"(\xef\xbb\xbf)?```", "wrapped in a Markdown code fence. Remove the ``` lines"),
)


def _refuse(file: DataFile) -> None:
    for pattern, what in _NOT_DATA:
        if re.match(pattern, file.start):
            raise AuditError(f"{file.source.name} is {what}.")


FORMAT = Format(_refuse)
