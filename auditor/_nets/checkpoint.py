"""The self-describing checkpoint: one dict of plain values and tensors, safe to load with `weights_only`."""

import io
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from auditor._nets.encoders import ENCODERS
from auditor._nets.pooled import ATTENTIONS, PooledClassifier, PooledSettings
from auditor._nets.rankers import RANKERS, SIMILARITIES, Ranker, RankerSettings
from auditor._nets.retain import SERIES_MODELS, Retain, SeriesSettings
from auditor._results.destinations import CHECKPOINT_FORMAT as FORMAT
from auditor._results.folder import write_file
from auditor._util.access import PUBLIC, Access
from auditor._util.errors import AuditError, brief

FORMAT_VERSION = 3
# A checkpoint states the lowest version that describes it, so that an older auditor reads all that it can.
_LATER_SETTINGS = {"reads_missing": 3}  # each is off where it is absent
ARCHITECTURES = (*ENCODERS, *RANKERS, *SERIES_MODELS)

Net = PooledClassifier | Ranker | Retain
NetSettings = PooledSettings | RankerSettings | SeriesSettings


@dataclass(frozen=True)
class Checkpoint:
    architecture: str
    settings: NetSettings
    vocabulary: list[str]  # for a time series, the variables' names, if they have any
    labels: list[str]
    max_length: int
    net: Net
    training: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path, access: Access = PUBLIC) -> None:
        settings = {
            name: value for name, value in asdict(self.settings).items() if value or name not in _LATER_SETTINGS
        }
        oldest = 1 if self.architecture in ENCODERS else 2
        content = {
            "format": FORMAT,  # first, which is how a checkpoint is recognised without loading it
            "format_version": max(_LATER_SETTINGS.get(name, oldest) for name in settings),
            "architecture": self.architecture,
            "settings": settings,
            _names_key(self.architecture): self.vocabulary,
            "labels": self.labels,
            "max_length": self.max_length,
            "training": self.training,
            "weights": {name: tensor.cpu() for name, tensor in self.net.state_dict().items()},
        }
        buffer = io.BytesIO()
        torch.save(content, buffer)
        write_file(path, buffer.getvalue(), access)


def is_checkpoint(content: Any) -> bool:
    return isinstance(content, Mapping) and isinstance(kind := content.get("format"), str) and kind == FORMAT


def restore(content: Mapping[str, Any], name: str) -> Checkpoint:
    try:
        if content["format_version"] > FORMAT_VERSION:
            raise AuditError(
                f"{name} has checkpoint format version {content['format_version']}, and this auditor reads "
                f"up to version {FORMAT_VERSION}. Upgrade the auditor."
            )
        architecture, stored = content["architecture"], dict(content["settings"])
        parts = {architecture: ARCHITECTURES, stored.get("attention"): ATTENTIONS}
        for part, known in (parts | {stored.get("similarity"): SIMILARITIES}).items():
            if part is not None and part not in known:
                raise AuditError(f"{name} is a '{part}' model, which this auditor cannot build. Upgrade the auditor.")
        names, labels = list(content[_names_key(architecture)]), list(content["labels"])
        with torch.random.fork_rng(devices=[]):
            settings, net = _built(architecture, stored, len(names), len(labels))
        net.load_state_dict(content["weights"])
        return Checkpoint(architecture, settings, names, labels, int(content["max_length"]), net, content["training"])
    except (KeyError, TypeError, ValueError, RuntimeError, AssertionError) as error:
        raise AuditError(
            f"{name} is a damaged auditor checkpoint ({brief(error)}). Copy it again, or train it again."
        ) from error


def _names_key(architecture: str) -> str:
    return "variables" if architecture in SERIES_MODELS else "vocabulary"


def _built(architecture: str, stored: Mapping[str, Any], words: int, classes: int) -> tuple[NetSettings, Net]:
    if architecture in RANKERS:
        ranker = Ranker(architecture, words, RankerSettings(**stored))
        return ranker.settings, ranker
    if architecture in SERIES_MODELS:
        retain = Retain(architecture, SeriesSettings(**stored))
        return retain.settings, retain
    settings = PooledSettings(**stored)
    return settings, PooledClassifier(architecture, words, classes, settings)
