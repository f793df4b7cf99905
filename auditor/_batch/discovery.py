"""Turns files, folders, globs and hub names into a list of checkpoints, in the order of training."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from auditor._batch.model_files import is_model_folder, is_trainer_checkpoint, is_training_state, is_weights
from auditor._models.files.names import is_hub_name, is_part_of_folder
from auditor._render.one_line import one_line
from auditor._util.errors import AuditError

_NOT_WEIGHTS = (".json", ".jsonl", ".txt", ".md", ".log", ".csv", ".tsv", ".yaml", ".yml", ".toml", ".py", ".model")


@dataclass(frozen=True)
class Found:
    checkpoints: list[str]
    left_out: list[str]  # named or matched, but not checkpoints


def find_checkpoints(arguments: Sequence[str], out: Path, has_loader: bool = False) -> Found:
    found: dict[str, str] = {}
    left_out = []
    try:
        for argument in arguments:
            matches = _matches(argument)
            for path in matches or [Path(argument).expanduser()]:
                names = list(_named_by(path, out.resolve(), has_loader, globbed=bool(matches)))
                left_out += [] if names else [str(path)]
                for name in names:
                    found.setdefault(os.path.abspath(name), name)  # noqa: PTH100 - a link keeps its own name
    except OSError as error:
        raise AuditError(
            f"Cannot read {one_line(str(error.filename))}: {error.strerror}. Check its permissions."
        ) from error
    named = one_line(" ".join(arguments[:3]))
    if not found:
        raise AuditError(f"There is no checkpoint in {named}. Name model files or their folder.")
    if not has_loader and not any(Path(name).exists() or is_hub_name(name) for name in found.values()):
        raise AuditError(f"There is no model file or folder {one_line(next(iter(found.values())))}. Check the path.")
    return Found([found[path] for path in sorted(found, key=natural_order)], left_out)


def natural_order(name: str) -> tuple[object, ...]:
    """Numbers by their value, and a folder's final model after the checkpoints inside it."""
    parts = []
    for part in Path(name).parts:
        pieces = re.split(r"([0-9]+)", part.casefold())
        parts.append((0, [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], part))
    return (*parts, (1,))


def _matches(argument: str) -> list[Path]:
    if not argument.strip():
        raise AuditError("A MODEL is empty. Give a file, a folder, a glob or a hub name.")
    path = Path(argument).expanduser()
    if path.exists() or not re.search(r"[*?[]", argument):
        return []
    if matches := glob.glob(str(path), recursive=True):  # noqa: PTH207 - Path.glob takes no absolute pattern
        return [Path(match) for match in sorted(matches)]
    raise AuditError(f"Nothing matches {argument}. Check the pattern.")


def _named_by(path: Path, out: Path, has_loader: bool, globbed: bool) -> Iterator[str]:
    if is_training_state(path):
        return
    if not path.exists():
        yield str(path)  # a hub name, or an error row
        return
    if _is_output(path, out):
        if is_weights(path) or (path.is_dir() and any(_inside(path, None, set()))):
            raise AuditError(f"The reports would go among the checkpoints in {out}. Give --out a folder of its own.")
        return
    # The shell expands run/* to everything that a Trainer wrote.
    swept_up = globbed or is_model_folder(path.parent) or _holds_trainer_checkpoints(path.parent)
    if path.is_dir():
        if path.name.startswith("global_step") and is_model_folder(path.parent):  # DeepSpeed's training state
            return
        inside = list(_inside(path, out, set()))
        if not inside and not swept_up and not has_loader:
            raise AuditError(
                f"There is no checkpoint in {one_line(str(path))}. The auditor looks for Hugging Face folders and for "
                ".pt, .pth, .bin, .ckpt and .safetensors files; name other files with a glob."
            )
        is_own_format = has_loader and not is_model_folder(path.parent) and path.name != "runs"
        yield from map(str, inside or ([path] if is_own_format else []))
    elif is_model_folder(path.parent) and (is_weights(path) or is_part_of_folder(path.name)):
        whole = is_part_of_folder(path.name) or (path.stem in ("model", "pytorch_model") and not has_loader)
        yield str(path.parent if whole else path)
    elif not (swept_up and path.suffix in _NOT_WEIGHTS) or (has_loader and not is_model_folder(path.parent)):
        yield str(path)


def _inside(folder: Path, out: Path | None, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # a link back up
        return
    whole = is_model_folder(folder)
    if whole:
        yield folder
        if not _holds_trainer_checkpoints(folder):
            return
    for entry in folder.iterdir():
        if entry.name.startswith((".", "tmp-checkpoint-")) or _is_output(entry, out):
            continue
        if entry.is_dir():
            if not (entry / "pyvenv.cfg").exists():  # an environment has .pth files of another kind
                yield from _inside(entry, out, seen | {folder.resolve()})
        elif is_weights(entry) and not whole:
            yield entry


def _holds_trainer_checkpoints(folder: Path) -> bool:
    return any(is_trainer_checkpoint(entry) for entry in folder.glob("checkpoint-*"))


def _is_output(path: Path, out: Path | None) -> bool:
    return path.resolve() == out or out in path.resolve().parents
