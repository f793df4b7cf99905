"""Sees which of the user's files a loader imports and opens, such as a vocabulary. No reading of its code could."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from auditor._adapters.loader_sources import is_local, local_modules

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/")
_watches: list[dict[str, bool]] = []  # each path that was opened, and whether it was ever written


@contextmanager
def watching_loader(has_loader: bool) -> Iterator[set[Path]]:
    """The set is filled on leaving. The user's modules are then forgotten, so the next checkpoint starts afresh."""
    read: set[Path] = set()
    if not has_loader:
        yield read
        return
    _install_hook()
    before = local_modules()
    opened: dict[str, bool] = {}
    _watches.append(opened)
    try:
        yield read
    finally:
        _watches.pop()
        imported = {name: file for name, file in local_modules().items() if name not in before}
        for name, file in imported.items():
            if file.suffix == ".py":  # a compiled extension cannot be imported twice
                del sys.modules[name]
        files = [*imported.values(), *(Path(name) for name in opened if _is_input(name))]
        read.update(file.absolute() for file in files if file.is_file() and not opened.get(str(file)))


def _is_input(name: str) -> bool:
    return (
        is_local(name) and not name.endswith(".pyc") and (name.startswith("/dev/shm/") or not name.startswith(_SYSTEM))
    )


@cache
def _install_hook() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _watches and not isinstance(arguments[0], int):
            name = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 - resolving links would touch the disk
            _watches[-1][name] = _watches[-1].get(name, False) or bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))

    sys.addaudithook(note)
