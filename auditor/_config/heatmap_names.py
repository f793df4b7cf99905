"""Reads `--attributions`: which sources there are, and the name that each is audited under."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from auditor._config.definitions import UNNAMED
from auditor._data import names
from auditor._util.errors import AuditError
from auditor._util.paths import path_of, split_part

IN_MEMORY = "<Python objects>"  # stands in a file's place, in the settings that a report stores
_NAME = re.compile(r"\w(?:[\w +-]{0,38}[\w+])?")


def named_files(given: str | Sequence[str] | None) -> dict[str, str]:
    """From FILE, or several of FILE and NAME=FILE. Several with no name take those of their files or methods."""
    parts = [split_name(item) for item in ([given] if isinstance(given, str) else given or ())]
    is_alone = sum(name is None for name, _ in parts) == 1
    files: dict[str, str] = {}
    for stated, file in parts:
        path, part = split_part(file)
        name = stated or (UNNAMED if is_alone else part or PurePath(path).name.partition(".")[0])
        if name in files or not _NAME.fullmatch(name):
            raise AuditError(f"--attributions {file} needs a name of its own. Write --attributions NAME={file}.")
        if not file.strip():
            raise AuditError(f"--attributions {name}= names no file. Put its path after the =.")
        files[name] = file
    return files


def split_name(item: str) -> tuple[str | None, str]:
    """A path may hold a = itself."""
    name, equals, file = item.partition("=")
    is_path = os.path.exists(path_of(split_part(item)[0]))  # noqa: PTH110 - Path's own tests raise on a long name
    return (name, file) if equals and _NAME.fullmatch(name) and not is_path else (None, item)


def apart_from_objects(given: Any) -> tuple[Any, dict[str, Any]]:
    """What Python's `attributions=` takes, as the setting; and the sources that are no files, by name."""
    if given is None or _is_path(given) or (isinstance(given, list | tuple) and all(map(_is_path, given))):
        return given, {}
    if not isinstance(given, Mapping) or _is_table(given):
        return IN_MEMORY, {UNNAMED: given}
    for name in given:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise AuditError(
                "The keys of `attributions` are the heatmaps' names, of up to 40 letters, digits, spaces and hyphens. "
                'Write it as {"shap": ..., "lime": ...}; heatmaps of single records go in a list.'
            )
    setting = [f"{name}={os.fspath(source) if _is_path(source) else IN_MEMORY}" for name, source in given.items()]
    return setting, {name: source for name, source in given.items() if not _is_path(source)}


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_table(given: Mapping[Any, Any]) -> bool:
    """A dict of columns."""
    columns = set(map(names.plain_name, given))
    return bool(columns & names.HEATMAP_SCORES and columns & {"row", "tokens", "words", "class"})
