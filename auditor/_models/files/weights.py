"""Reads a weights file without running any code from it, and says plainly what is wrong with a bad one."""

import argparse
import errno
import hashlib
import os
import pickle
import re
import types
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from auditor._util.errors import AuditError, brief

StateDict = dict[str, Tensor]
LFS_POINTER = b"version https://git-lfs"
_NESTS = ("model_state_dict", "state_dict", "model", "model_state", "net", "module", "weights")


def _harmless_globals() -> list[Any]:
    """Plain data that training scripts leave beside their weights."""
    core: Any = np._core  # type: ignore[attr-defined]
    arrays = [
        (getattr(core.multiarray, name), f"numpy.{package}.multiarray.{name}")
        for name in ("scalar", "_reconstruct")
        for package in ("core", "_core")
    ]
    dtypes = {type(np.dtype(code)) for code in "?bhilqBHILQefdU"}
    paths = [
        (kind, f"{module}.{prefix}{system}Path")
        for kind, system in ((PurePosixPath, "Posix"), (PureWindowsPath, "Windows"))
        for module in ("pathlib", "pathlib._local")
        for prefix in ("", "Pure")
    ]
    lightning = [
        (OrderedDict, f"{module}.AttributeDict")
        for module in (
            "lightning.fabric.utilities.data",
            "lightning_fabric.utilities.data",
            "lightning.pytorch.utilities.parsing",
            "pytorch_lightning.utilities.parsing",
        )
    ]
    return [
        argparse.Namespace,
        types.SimpleNamespace,
        np.ndarray,
        np.dtype,
        *dtypes,
        *arrays,
        *paths,
        *lightning,
    ]


@contextmanager
def naming_bad_paths() -> Iterator[None]:
    """Even asking whether a file exists raises, in a folder that may not be entered or for a name that is too long."""
    try:
        yield
    except OSError as error:
        remedies = {errno.EACCES: "its permissions and those of its folders", errno.ENAMETOOLONG: "the path"}
        if (code := errno.EACCES if isinstance(error, PermissionError) else error.errno) not in remedies:
            raise
        raise AuditError(
            f"Cannot read {error.filename or 'the model'}: {os.strerror(code)}. Check {remedies[code]}."
        ) from error


def read_weights_file(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            head = file.read(256)
    except OSError as error:
        raise AuditError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    if head.startswith(LFS_POINTER):
        raise AuditError(f"{path} is a Git LFS pointer, not the weights. Run `git lfs pull` to fetch them.")
    if head.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise AuditError(f"{path} is a web page, not a checkpoint. Download the file itself, not its page.")
    if head[8:10] == b'{"' and b"\0" in head[:8]:
        try:
            # Copies are aligned in memory as any other format's are, and so give the same last digits.
            return {name: tensor.clone() for name, tensor in load_file(path).items()}
        except SafetensorError as error:
            raise _cut_off(path) from error
    if head.startswith(b"PK"):
        _refuse_other_archives(path)
    elif not head.startswith(b"\x80"):
        what = "is not a PyTorch or safetensors checkpoint" if head else "is empty"
        raise AuditError(f"{path} {what}. Give the model first and the data second: auditor check MODEL DATA.")
    return _load_safely(path)


def _refuse_other_archives(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    except zipfile.BadZipFile as error:
        raise _cut_off(path) from error
    for marker, kind in (("constants.pkl", "a TorchScript"), ("archive_format", "a torch.export (.pt2)")):
        if marker in names:
            raise AuditError(
                f"{path} is {kind} archive, whose attention cannot be reached. "
                "Save the original module's state_dict(), and load it with --loader."
            )
    if "data.pkl" not in names:
        raise AuditError(f"{path} is a zip archive, not a PyTorch checkpoint. Unpack it, and name what it holds.")


def _load_safely(path: Path) -> Any:
    try:
        with torch.serialization.safe_globals(_harmless_globals()), warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        found = re.search(r"GLOBAL ([\w.]+)", str(error))
        if not found:
            raise AuditError(
                f"{path} is a pickle that cannot be loaded without running code from it. "
                "Save only the weights, with torch.save(model.state_dict(), path)."
            ) from error
        raise AuditError(
            f"{path} holds a pickled module or object ({found[1]}), and loading that would run code from the "
            "file. Save model.state_dict() instead. If you trust the file, open it yourself in a --loader."
        ) from error
    except Exception as error:  # torch raises many kinds on damaged bytes
        raise _cut_off(path, f" ({brief(error)})") from error


def _cut_off(path: Path, detail: str = "") -> AuditError:
    return AuditError(f"{path} is truncated or damaged, as by a cut-off download{detail}. Fetch or save it again.")


def state_dict_in(content: Any, path: Path) -> StateDict:
    """The weights in a checkpoint, bare or nested."""
    found = _tensors_in(content)
    if not found:
        raise AuditError(f"{path} holds no model weights. Name a file saved from a model's state_dict().")
    return {name.replace("_orig_mod.", ""): tensor for name, tensor in found.items()}


def _tensors_in(content: Any) -> StateDict:
    if not isinstance(content, Mapping):
        return {}
    for key in _NESTS:
        if nested := _tensors_in(content.get(key)):
            return nested
    own = {name: value for name, value in content.items() if isinstance(name, str) and isinstance(value, Tensor)}
    inner = [found for value in content.values() if (found := _tensors_in(value))]
    # Under any other name, take weights only if they are the only ones: a teacher or an average is not the model.
    return inner[0] if len(inner) == 1 and len(inner[0]) > len(own) else own


def sha256_of(paths: Iterable[Path]) -> str:
    """Of the files' bytes, one after another."""
    hasher = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                hasher.update(block)
    return hasher.hexdigest()
