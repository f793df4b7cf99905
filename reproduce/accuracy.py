"""A text classifier's accuracy on a whole test file, of which an audit reads only a sample."""

from pathlib import Path
from typing import Any

import torch

from auditor._data import Fields
from auditor._nets.checkpoint import Checkpoint
from auditor._training.batches import accuracy_and_loss, encode
from auditor._training.corpus import open_texts, read_labelled
from auditor._util.progress import Progress


def accuracy_on(checkpoint: Checkpoint, test: Path, fields: Fields | None = None) -> dict[str, Any]:
    items = read_labelled(open_texts(test, fields or Fields()), checkpoint.max_length, Progress())
    known = [item for item in items if item.label in checkpoint.labels]  # any other label is a miss
    encoded = encode(known, checkpoint.vocabulary, checkpoint.labels)
    accuracy = accuracy_and_loss(checkpoint.net, encoded, torch.device("cpu"))[0] * len(known) / len(items)
    return {"accuracy": accuracy, "test_records": len(items)}
