"""Runs the plug-ins that were named: files, and entry points. One that is merely installed never runs."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from types import ModuleType

from auditor._core.check import Check
from auditor._core.method import Method
from auditor._core.model import TURN
from auditor._engine.plugins.declaring import collecting
from auditor._engine.registry import Registry
from auditor._models.files.weights import sha256_of
from auditor._models.user.importing import code_sha256, imported, place_in, running
from auditor._util.errors import AuditError, brief
from auditor._util.paths import path_of

ENTRY_POINTS = "auditor.plugins"


def load_plugins(registry: Registry, named: Sequence[str], mentioned: Sequence[str]) -> None:
    """`mentioned` has the names of methods and checks. An entry point of such a name is named too."""
    for name in dict.fromkeys(named):
        _add(registry, name, *(_from_file(name) if name.endswith(".py") else _from_entry_point(name)))
    for name in mentioned:
        if not registry.knows(name.partition(":")[0]) and name not in registry.plugins and name in _installed():
            _add(registry, name, *_from_entry_point(name))


def _add(registry: Registry, name: str, parts: Sequence[Method | Check], sha256: str) -> None:
    if not parts:
        raise AuditError(f"The plug-in {name} has no method or check. Mark one with @auditor.method or @auditor.check.")
    for part in parts:
        registry.add(part, name)
    registry.plugins[name] = sha256


def _installed() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINTS)}


def _from_file(name: str) -> tuple[list[Method | Check], str]:
    if not (file := path_of(name)).is_file():
        raise AuditError(f"There is no plug-in file {name}. Check the path in --plugin.")
    with (
        TURN,
        running(file.resolve()),
        _blamed(lambda error: place_in(file, error)),
        collecting(file.resolve()) as declared,
    ):
        module = imported(file.resolve())
    return _parts(module, declared), code_sha256(file.resolve())


def _from_entry_point(name: str) -> tuple[list[Method | Check], str]:
    if (entry := (installed := _installed()).get(name)) is None:
        known = f"Installed: {', '.join(installed)}" if installed else "None is installed"
        raise AuditError(f"There is no plug-in '{name}'. {known}. A file's name must end in .py.")
    with _blamed(lambda error: name):
        found = entry.load()
    # Its whole package, since an editable install changes without a new version.
    top = Path(sys.modules[entry.module.partition(".")[0]].__file__ or sys.modules[entry.module].__file__ or "")
    files = sorted(top.parent.rglob("*.py")) if top.stem == "__init__" else [top]
    return _parts(found), sha256_of(files)


def _parts(found: object, declared: Sequence[Method | Check] = ()) -> list[Method | Check]:
    """A function that was declared and then lost its name, as in a loop, still counts."""
    held = (
        vars(found).values() if isinstance(found, ModuleType) else found if isinstance(found, list | tuple) else [found]
    )
    return list(dict.fromkeys([*declared, *(part for part in held if isinstance(part, Method | Check))]))


@contextmanager
def _blamed(place: Callable[[BaseException], str]) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = str(error).rstrip(".") if isinstance(error, AuditError) else brief(error)
        raise AuditError(f"Cannot import the plug-in {place(error)} ({cause}). Fix it there.") from error
