"""From what the user typed to a path."""

import os
from pathlib import Path

SHARD_EXTENSIONS = (".parquet", ".arrow")  # of the files that a folder of data is read from


def path_of(name: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises on "~$book.xlsx"


def split_part(name: str) -> tuple[str, str | None]:
    """`FILE#PART` names a workbook's sheet, or one method in a table of heatmaps."""
    if not os.path.exists(path_of(name)):  # noqa: PTH110 - Path's own tests raise on a long name
        for at in (at for at, character in enumerate(name) if character == "#"):
            if os.path.isfile(path_of(name[:at])):  # noqa: PTH113
                return name[:at], name[at + 1 :]
    return name, None
