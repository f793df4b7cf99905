"""Hashes what a checkpoint's report depends on, as far as that can be told without loading the model."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from auditor._batch import model_files
from auditor._batch.job import Fingerprint, Work
from auditor._models.user.loader_sources import local_sources, parse_loader
from auditor._results.folder import MANIFEST
from auditor._util.version import __version__


class Fingerprinter:
    """For one batch. A file is read again only if it has changed."""

    def __init__(self, work: Work) -> None:
        self._work, self._settings = work, work.settings
        self._files: dict[Path, tuple[tuple[int, ...], str]] = {}

    def of(self, checkpoint: str) -> Fingerprint:
        work, settings = self._work, self._settings
        return {
            "auditor version": __version__,
            "model": self._model(checkpoint),
            "data": hashed([work.data, work.data_hashes["sha256"]]),
            "variables": work.data_hashes["variables_sha256"],
            "attributions": work.data_hashes["attributions_sha256"],
            "fitted heatmap": settings.fitted and self.file(Path(settings.fitted).expanduser()),
            "prompt": settings.prompt and self.file(Path(settings.prompt).expanduser()),
            "irrelevant words": settings.irrelevant and self.file(Path(settings.irrelevant).expanduser()),
            "baseline": settings.baseline and self.file(Path(settings.baseline, MANIFEST).expanduser()),
            "loader": self._loader(),
            "plug-ins": hashed(work.plugins),
            "policy": hashed(work.policy.model_dump()),
            "settings": hashed(settings.model_dump()),
        }

    def file(self, path: Path) -> str:
        try:
            status = path.stat()
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if path not in self._files or self._files[path][0] != stamp:
                if not path.is_file():
                    return "unreadable"
                with path.open("rb") as file:
                    self._files[path] = stamp, hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return "unreadable"
        return self._files[path][1]

    def _loader(self) -> str | None:
        if not self._settings.loader:
            return None
        file = parse_loader(self._settings.loader)[0].resolve()
        return hashed(self._listed(local_sources([file], [file.parent]), file.parent))

    def _model(self, name: str) -> str | None:
        """Of the checkpoint's own files, to notice a change in mid-audit. What it borrows shows on loading."""
        path = Path(name).expanduser()
        try:
            if not path.is_dir():
                return self.file(path) if path.exists() else None
            files = self._own_format(path) if self._settings.loader else model_files.own_files(path)
            return hashed(self._listed(files, path))
        except OSError:
            return None

    def _own_format(self, folder: Path) -> Iterator[Path]:
        """A loader may read anything in the folder that it is given."""
        out = Path(self._work.out)
        for file in _tree(folder):
            top = folder / file.relative_to(folder).parts[0]
            if not model_files.is_trainer_checkpoint(top) and out not in file.resolve().parents:
                yield from [] if model_files.is_training_state(file) else [file]

    def _listed(self, files: Iterable[Path], folder: Path) -> list[tuple[str, str]]:
        return [(os.path.relpath(file, folder), self.file(file)) for file in files]


def differences(now: Fingerprint, other: Fingerprint) -> list[str]:
    return [part for part in now if now[part] != other.get(part)]


def _tree(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("*") if file.is_file())
    unwanted = (".", "__pycache__")
    return sorted(f for f in files if not any(part.startswith(unwanted) for part in f.relative_to(folder).parts))


def hashed(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()
