"""The self-describing checkpoint: one dict of plain values and tensors, safe to load with `weights_only`."""

import io
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from auditor._errors import AuditError, brief
from auditor._folder import write_file
from auditor._nets.encoders import ENCODERS
from auditor._nets.pooled import ATTENTIONS, PooledClassifier, PooledSettings

FORMAT = "auditor-checkpoint"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    architecture: str
    settings: PooledSettings
    vocabulary: list[str]
    labels: list[str]
    max_length: int
    net: PooledClassifier
    training: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        content = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "architecture": self.architecture,
            "settings": asdict(self.settings),
            "vocabulary": self.vocabulary,
            "labels": self.labels,
            "max_length": self.max_length,
            "training": self.training,
            "weights": {name: tensor.cpu() for name, tensor in self.net.state_dict().items()},
        }
        buffer = io.BytesIO()
        torch.save(content, buffer)
        write_file(path, buffer.getvalue())


def is_checkpoint(content: Any) -> bool:
    return isinstance(content, Mapping) and isinstance(kind := content.get("format"), str) and kind == FORMAT


def restore(content: Mapping[str, Any], name: str) -> Checkpoint:
    try:
        if content["format_version"] > FORMAT_VERSION:
            raise AuditError(
                f"{name} has checkpoint format version {content['format_version']}, and this auditor reads "
                f"up to version {FORMAT_VERSION}. Upgrade the auditor."
            )
        architecture, settings = content["architecture"], PooledSettings(**content["settings"])
        for part, known in ((architecture, ENCODERS), (settings.attention, ATTENTIONS)):
            if part not in known:
                raise AuditError(f"{name} is a '{part}' model, which this auditor cannot build. Upgrade the auditor.")
        vocabulary, labels = list(content["vocabulary"]), list(content["labels"])
        with torch.random.fork_rng(devices=[]):
            net = PooledClassifier(architecture, len(vocabulary), len(labels), settings)
        net.load_state_dict(content["weights"])
        max_length = int(content["max_length"])
        return Checkpoint(architecture, settings, vocabulary, labels, max_length, net, content["training"])
    except (KeyError, TypeError, ValueError, RuntimeError, AssertionError) as error:
        raise AuditError(
            f"{name} is a damaged auditor checkpoint ({brief(error)}). Copy it again, or train it again."
        ) from error
