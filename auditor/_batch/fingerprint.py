"""Hashes everything that a checkpoint's report depends on, so that a report is reused only while it is true."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from auditor._adapters.loader_sources import local_sources, parse_loader
from auditor._adapters.model_names import is_hub_name, is_part_of_folder
from auditor._batch import model_files
from auditor._batch.job import Fingerprint, Work
from auditor._folder import MANIFEST
from auditor._version import __version__


class Fingerprinter:
    """For one batch. A file is read again only if it has changed."""

    def __init__(self, work: Work) -> None:
        self._work, self._settings = work, work.settings
        self._files: dict[Path, tuple[tuple[int, ...], str]] = {}
        self._snapshots: dict[str, Path | None] = {}

    def of(self, checkpoint: str) -> Fingerprint:
        work, settings = self._work, self._settings
        policy = work.policy.as_json()
        return {
            "auditor version": __version__,
            "model": self._model(checkpoint),
            "data": _hashed([work.data, work.data_hashes["sha256"]]),
            **({"variables": names} if (names := work.data_hashes.get("variables_sha256")) else {}),
            "attributions": work.data_hashes["attributions_sha256"],
            "baseline": settings.baseline and self.file(Path(settings.baseline, MANIFEST).expanduser()),
            "loader": self._loader(),
            "policy": _hashed(policy),
            "settings": _hashed(asdict(settings)),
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
        return _hashed(self._listed(local_sources([file], [file.parent]), file.parent))

    def _model(self, name: str) -> str | None:
        """None where there is nothing to hash. Such a checkpoint's report is never reused."""
        path = Path(name).expanduser()
        try:
            if not self._settings.loader:
                if path.is_file() and is_part_of_folder(path.name):
                    name = str(path.parent)
                own = self._source(name, weights=True)
                return _hashed([own, *self._borrowed(name)]) if own else None
            if path.is_dir():
                return _hashed(self._listed(self._own_format(path), path))
            return _hashed(own) if (own := self._source(name, weights=True)) else None
        except OSError:
            return None

    def _own_format(self, folder: Path) -> Iterator[Path]:
        """A loader may read anything in the folder that it is given."""
        out = Path(self._work.out)
        for file in _tree(folder):
            top = folder / file.relative_to(folder).parts[0]
            if not model_files.is_trainer_checkpoint(top) and out not in file.resolve().parents:
                yield from [] if model_files.is_training_state(file) else [file]

    def _source(self, name: str, weights: bool) -> Any:
        path = Path(name).expanduser()
        if path.is_file():
            return [self.file(path), self._listed(model_files.description_files(path.parent), path.parent)]
        if path.is_dir():
            files = sorted(filter(model_files.is_weights, path.iterdir())) if weights else []
            return [self._listed([*files, *model_files.description_files(path)], path)]
        snapshot = self._folder(name)
        return snapshot and [name, snapshot.name]

    def _borrowed(self, name: str) -> Iterator[Any]:
        """What the model takes from elsewhere: an adapter's base, a config or a tokenizer."""
        if (folder := self._folder(name)) is None:
            return
        adapter = model_files.stated(folder / "adapter_config.json")
        config = model_files.stated(folder / "config.json")
        if base := self._settings.base or adapter.get("base_model_name_or_path"):
            yield self._source(str(base), weights=bool(adapter))
        elif "model_type" in config and not model_files.has_tokenizer(folder):
            run = folder.resolve().parent
            if folder.resolve().name.startswith("checkpoint-") and model_files.has_tokenizer(run):
                yield self._listed(model_files.tokenizer_files(run), run)
            elif config.get("_name_or_path"):
                yield self._source(str(config["_name_or_path"]), weights=False)

    def _folder(self, name: str) -> Path | None:
        path = Path(name).expanduser()
        if path.exists():
            return path if path.is_dir() else path.parent
        if name not in self._snapshots:
            self._snapshots[name] = _hub_snapshot(name) if is_hub_name(name) else None
        return self._snapshots[name]

    def _listed(self, files: Iterable[Path], folder: Path) -> list[tuple[str, str]]:
        return [(os.path.relpath(file, folder), self.file(file)) for file in files]


def differences(first: Fingerprint, second: Fingerprint) -> list[str]:
    return [part for part in {**first, **second} if first.get(part) != second.get(part)]


def _hub_snapshot(name: str) -> Path | None:
    """The folder of a hub model's small files, which is named after its revision."""
    import huggingface_hub

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        with huggingface_hub.utils.disable_progress_bars():
            wanted = ["*.json", "*.txt", "*.model"]
            return Path(huggingface_hub.snapshot_download(name, allow_patterns=wanted, ignore_patterns=["*/*"]))
    except Exception:  # loading the model meets the same fault, and explains it
        return None


def _tree(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("*") if file.is_file())
    unwanted = (".", "__pycache__")
    return sorted(f for f in files if not any(part.startswith(unwanted) for part in f.relative_to(folder).parts))


def _hashed(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()
