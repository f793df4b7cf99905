"""The one rule for outputs: replace only our own output of the same kind, and never an input of the run."""

import os
import pickletools
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from auditor._config.heatmap_names import split_name
from auditor._results.folder import BATCH_MANIFEST, MANIFEST, check_writable, is_stream, write_file
from auditor._util.access import PUBLIC, Access, data_files
from auditor._util.errors import AuditError
from auditor._util.paths import path_of

CHECKPOINT_FORMAT = "auditor-checkpoint"
FITTED_FORMAT = "auditor-fitted-heatmap"
# The options, of any command, that name something to read.
_DATA_OPTIONS = ("data", "dev", "train")
_OTHER_INPUTS = (
    "prompt",
    "irrelevant",
    "expected",
    "model",
    "base",
    "labels",
    "policy",
    "baseline",
    "embeddings",
    "folder",
    "fitted",
)
_LONGEST_MARKDOWN = 1 << 24
CARD_START, CARD_END = "<!-- auditor-card 1 -->", "<!-- end of auditor-card -->"


@dataclass(frozen=True)
class _Kind:
    noun: str
    recognises: Callable[[Path], bool]
    suffixes: tuple[str, ...] = ()  # of a table, whose name gives its format


def inputs_of(options: Mapping[str, Any]) -> list[Path]:
    """What a run with these options reads. Refuses one that the user may not reach."""
    given = {option: name for option, name in options.items() if name and isinstance(name, str | os.PathLike)}
    paths = [path_of(given[option]) for option in _OTHER_INPUTS if option in given]
    plugins = options.get("plugin") or ()
    plugins = plugins if isinstance(plugins, list | tuple) else [plugins]
    paths += [path_of(name) for name in plugins if isinstance(name, str | os.PathLike)]
    if "loader" in given:
        paths.append(path_of(str(given["loader"]).rpartition(":")[0] or given["loader"]))
    heatmaps = options.get("attributions") or ()
    heatmaps = heatmaps if isinstance(heatmaps, list | tuple) else [heatmaps]
    names = [given[option] for option in _DATA_OPTIONS if option in given]
    names += [split_name(os.fspath(item))[1] for item in heatmaps]
    data = [Path("/dev/stdin") if name == "-" else name for name in names if name]
    paths += map(path_of, data)
    for path in paths:
        if _is_barred(path):
            raise AuditError(f"Cannot read {path}: Permission denied. Check its permissions and those of its folders.")
    files = [file for name in data for file in data_files(name)]
    return [*paths, *files, *{file.parent / "features.json" for file in files}]


def check_file(path: Path, kind: str, option: str, taken: Iterable[Path] = ()) -> None:
    """Refuses a file that may not be written. `taken` holds the run's inputs and its other outputs."""
    taken, suffixes = list(taken), _KINDS[kind].suffixes
    try:
        if is_stream(path) and not path.is_file():
            return
        if any(is_same(path, other) for other in taken) or (not suffixes and _is_reserved(path.resolve())):
            raise AuditError(f"{option} {path} would replace an input or another output. Name another file.")
        for other in taken if suffixes else ():  # a folder of data is read table by table
            if other.is_dir() and is_same(path.parent, other):
                raise AuditError(f"{option} {path} would become part of the input {other}. Name a file outside it.")
        if is_stream(path):
            return
        _check_place(path, option)
        if suffixes and path.suffix.lower() not in suffixes:
            raise AuditError(f"{option} {path} names no format. End it in {' or '.join(suffixes)}.")
        if path.exists() and not is_ours(path, kind):
            raise AuditError(
                f"{option} would replace {path}, which is not {_KINDS[kind].noun} that the auditor wrote. "
                "Name another file, or remove that one."
            )
    except OSError as error:
        raise AuditError(f"Cannot write {option} {path}: {error.strerror}. Name another file.") from error
    except RuntimeError as error:
        raise AuditError(f"Cannot write {option} {path}: its links form a loop. Name another file.") from error


def write_output(path: Path, kind: str, option: str, content: bytes, access: Access = PUBLIC) -> None:
    check_file(path, kind, option)  # again, since the work may have taken hours
    write_file(path, content, access)


def check_folder(folder: Path, names: Sequence[str], inputs: Sequence[Path]) -> None:
    """Refuses a folder that a report with these files may not go into."""
    check_writable(folder, list(names))
    _refuse_inputs([folder, *(folder / name for name in names)], inputs)


def check_batch_folder(folder: Path, inputs: Sequence[Path]) -> None:
    patterns = (BATCH_MANIFEST, "summary.parquet", f"*/{MANIFEST}")
    own = [file for pattern in patterns for file in folder.glob(pattern)]
    tables = [table for file in own if file.name == MANIFEST for table in file.parent.glob("*.parquet")]
    _refuse_inputs([folder, *own, *tables], inputs)


def is_ours(path: Path, kind: str) -> bool:
    """An empty file has nothing to lose."""
    return path.is_file() and (path.stat().st_size == 0 or _KINDS[kind].recognises(path))


def is_same(one: Path, other: Path) -> bool:
    """Through links of both kinds, and for files that do not exist yet."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _refuse_inputs(outputs: Iterable[Path], inputs: Sequence[Path]) -> None:
    for output in outputs:
        for path in inputs:
            if is_same(output, path):
                raise AuditError(f"--out would replace {path}, an input of this run. Name another folder with --out.")


def _is_barred(path: Path) -> bool:
    try:
        path.stat()
    except (OSError, ValueError) as error:  # it may be a hub name, or a list of labels
        return isinstance(error, PermissionError)
    return path.is_dir() and not os.access(path, os.R_OK | os.X_OK)


def _is_reserved(path: Path) -> bool:
    return path.name in (MANIFEST, BATCH_MANIFEST) or path.suffix == ".parquet"


def _check_place(path: Path, option: str) -> None:
    folder = next(place for place in path.resolve().parents if place.exists()) if path.resolve().name else path
    if path.is_dir():
        raise AuditError(f"Cannot write {option} {path}: it is a folder. Name a file.")
    if not folder.is_dir():
        raise AuditError(f"Cannot write {option} {path}: {folder} is a file, not a folder. Name another place.")
    if not os.access(folder, os.W_OK | os.X_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise AuditError(f"Cannot write {option} {path}: Permission denied. Name another place.")


def _matches(pattern: bytes, size: int) -> Callable[[Path], bool]:
    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(size).replace(b"\r\n", b"\n"), re.DOTALL) is not None

    return matches


def _is_checkpoint(path: Path) -> bool:
    """Reads the first key and value of the pickle, and runs none of it."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(archive.namelist()[0]) as pickled:
            steps = islice(pickletools.genops(pickled.read(256)), 8)
            return [value for _, value, _ in steps if isinstance(value, str)][:2] == ["format", CHECKPOINT_FORMAT]
    except (zipfile.BadZipFile, IndexError, ValueError, RuntimeError):
        return False


def _holds_heatmaps(path: Path) -> bool:
    from auditor._results.heatmap_format import holds_heatmaps  # imports pyarrow, which is slow

    return holds_heatmaps(path)


def _holds_shortcuts(path: Path) -> bool:
    from auditor._results.shortcuts import holds_shortcuts  # likewise

    return holds_shortcuts(path)


# What every release has written. Markdown is matched to its end, since people add their own notes to it.
_HTML = (
    rb"<!doctype html>\n.*content=\"connect-src 'none'; img-src data:; font-src 'none'; object-src 'none'; "
    rb"base-uri 'none'; form-action 'none'\">\n<link rel=\"icon\" href=\"data:,\">\n"
)
_MARKDOWN = (
    rb"### (PASS|FAIL|INCONCLUSIVE|ERROR|Checkpoints): "
    rb".*\n<summary>What (was audited|happened)</summary>\n(?:(?!</details>).)*</details>\s*\Z"
)
_CARD = rb"<!-- auditor-card \d+ -->\n(?:(?!<!--).)*%b\s*\Z" % CARD_END.encode()
_KINDS = {
    "html": _Kind("a page", _matches(_HTML, 1024)),
    "markdown": _Kind("Markdown", _matches(_MARKDOWN, _LONGEST_MARKDOWN)),
    "junit": _Kind("JUnit XML", _matches(rb'<\?xml [^>]*>\n<testsuites name="auditor"', 256)),
    "card": _Kind("a section for a model card", _matches(_CARD, _LONGEST_MARKDOWN)),
    "heatmaps": _Kind("a file of heatmaps", _holds_heatmaps, (".parquet", ".jsonl")),
    "shortcuts": _Kind("a table of shortcuts", _holds_shortcuts, (".parquet",)),
    "fitted": _Kind("a fitted heatmap", _matches(rb'\s*\{\s*"format":\s*"%b"' % FITTED_FORMAT.encode(), 256)),
    "checkpoint": _Kind("a checkpoint", _is_checkpoint),
}
