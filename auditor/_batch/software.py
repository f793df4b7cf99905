"""The code that a worker runs: the auditor's own, Python and the libraries."""

import hashlib
import platform
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from auditor._batch.job import Identity

_ALWAYS = ("torch", "transformers", "tokenizers", "safetensors", "peft", "captum", "numpy", "scipy", "pyarrow", "regex")
_distributions = cache(metadata.packages_distributions)


def _source_sha256() -> str:
    package, hasher = Path(__file__).parent.parent, hashlib.sha256()
    for file in sorted(package.rglob("[!.]*")):
        if file.is_file() and file.parent.name != "__pycache__":
            hasher.update(file.relative_to(package).as_posix().encode() + hashlib.sha256(file.read_bytes()).digest())
    return hasher.hexdigest()


_CODE = _source_sha256()  # as the worker starts, so that it is of the code that runs


def software() -> Identity:
    """After an audit, this also names the libraries that a loader brought in."""
    imported = {name for module in list(sys.modules) for name in _distributions().get(module, ()) if name}
    return {"code": _CODE, "libraries": {name: _version(name) for name in sorted({"Python", *_ALWAYS, *imported})}}


def software_changes(before: Identity) -> list[str]:
    changed = [f"version of {name}" for name, version in before["libraries"].items() if version != _version(name)]
    return changed if before["code"] == _CODE else ["auditor's code", *changed]


@cache
def _version(name: str) -> str | None:
    if name == "Python":
        return f"{platform.python_implementation()} {platform.python_version()}"
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
