"""The user's own code behind `--loader`: the file, and what it imports that is not an installed library. No torch."""

import ast
import site
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from auditor._util.errors import AuditError


class BrokenLoader(AuditError):
    """The loader fails before it is given any checkpoint."""


def parse_loader(loader: str) -> tuple[Path, str]:
    """The file and the name of the function."""
    file_name, colon, function = loader.rpartition(":")
    if not colon or not function.isidentifier():
        raise BrokenLoader(f"--loader takes FILE.py:FUNCTION, such as loader.py:load, not '{loader}'.")
    file = Path(file_name).expanduser()
    if not file.is_file():
        raise BrokenLoader(f"There is no loader file {file}. Check the path in --loader.")
    return file, function


def local_sources(files: Iterable[Path], folders: Sequence[Path]) -> list[Path]:
    """These files and all that their import statements reach in these folders, inside functions too."""
    found: set[Path] = set()
    waiting = list(files)
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported_by(file, folders)
    return sorted(found)


def local_modules() -> dict[str, Path]:
    """The imported modules that are the user's own, with their files."""
    # Not getattr: asking a lazy module for anything may import it.
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    own = {name: Path(file) for name, file in files.items() if isinstance(file, str) and is_local(file)}
    return {name: file for name, file in own.items() if file.is_file()}


def is_local(file: str) -> bool:
    return not (file.startswith(_library_folders()) or "site-packages" in file or "dist-packages" in file)


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages(), str(Path(__file__).parents[2])]
    return tuple({str(path / "_")[:-1] for folder in folders for path in (Path(folder), Path(folder).resolve())})


def _imported_by(file: Path, folders: Sequence[Path]) -> Iterator[Path]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # importing it reports the fault, if it is ever imported
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_of(alias.name, folders)
        elif isinstance(node, ast.ImportFrom):
            places = file.parents[node.level - 1 : node.level] if node.level else folders
            for alias in node.names:
                yield from _files_of(f"{node.module or '__init__'}.{alias.name}", places)
                if not node.module:
                    yield from _files_of(alias.name, places)


def _files_of(dotted: str, folders: Sequence[Path]) -> Iterator[Path]:
    """Importing a.b.c runs a and a.b as well."""
    for folder in folders:
        for part in dotted.split("."):
            candidates = (folder / f"{part}.py", folder / part / "__init__.py")
            yield from (file for file in candidates if file.is_file() and is_local(str(file)))
            folder = folder / part
