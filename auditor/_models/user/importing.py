"""Runs a Python file of the user's, such as a loader or a plug-in, and hashes the code that ran."""

import importlib.util
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from auditor._models.files.weights import sha256_of
from auditor._models.user.loader_sources import local_modules, local_sources

_MODULE_PREFIX = "_auditor_user_"


@contextmanager
def running(file: Path) -> Iterator[None]:
    """Encloses the import of the file, and any call of it that may import more."""
    _import_neighbours_from(file.parent)
    _forget_edited_modules()
    # Only those still imported: another checkpoint's imports are no part of this one's hash.
    _imports[file] = {name: source for name, source in _imports.get(file, {}).items() if name in sys.modules}
    before = local_modules()
    # Cached bytecode hides an edit that keeps a file's size and second, and the hash would describe other code.
    cached, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = cached
        _note_imports(file, {name: source for name, source in local_modules().items() if name not in before})


def imported(file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"{_MODULE_PREFIX}{file.stem}", file)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def place_in(file: Path, error: BaseException) -> str:
    """The file, with the last line of it that the error passed through."""
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file.resolve())
    ]
    return f"{file}, line {lines[-1]}" if lines else str(file)


# For each file that has run here: the user's modules that it brought in, with their files and hashes then.
_imports: dict[Path, dict[str, tuple[Path, str]]] = {}


def _note_imports(file: Path, modules: Mapping[str, Path]) -> None:
    own = {name: source for name, source in modules.items() if not name.startswith(_MODULE_PREFIX)}
    _imports.setdefault(file, {}).update({name: (source, sha256_of([source])) for name, source in own.items()})


def _forget_edited_modules() -> None:
    """In a notebook, the model's code may have changed since the last audit."""
    for file, modules in list(_imports.items()):
        if any(not source.is_file() or sha256_of([source]) != sha256 for source, sha256 in modules.values()):
            for name in _imports.pop(file):
                sys.modules.pop(name, None)


def code_sha256(file: Path) -> str:
    """Of the file and its local imports. Worked out after it ran, since it may have added to the path."""
    folders = [Path(entry).resolve() for entry in sys.path]
    ran = [source.resolve() for source, _ in _imports.get(file, {}).values()]
    return sha256_of([file, *(source for source in local_sources([file, *ran], folders) if source != file)])


_folders: set[Path] = set()


def _import_neighbours_from(folder: Path) -> None:
    """The folder stays on the path, since a model may import lazily."""
    # An earlier file's `model.py` must not stand in for this one's.
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if top != "auditor" and ((folder / f"{top}.py").exists() or (folder / top).is_dir()):
            source = Path(getattr(module, "__file__", None) or "")
            others = _folders - {folder}
            if any(source == other / f"{top}.py" or other / top in source.parents for other in others):
                del sys.modules[name]
    _folders.add(folder)
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()
