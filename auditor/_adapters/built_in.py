"""Checkpoints written by `auditor train`."""

import hashlib

from auditor._adapters.encoders import PAIR_IDS, TwoTextEncoder, WordEncoder, own_words
from auditor._adapters.subject import Subject
from auditor._model import Provenance
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.pooled import PAD, UNKNOWN
from auditor._nets.vocabulary import Vocabulary
from auditor._tapping.wiring import IDS


def built_in_subject(checkpoint: Checkpoint, name: str, sha256: str) -> Subject:
    encoder = WordEncoder(
        own_words,
        Vocabulary(checkpoint.vocabulary),
        unknown_id=UNKNOWN,
        pad_id=PAD,
        limit=checkpoint.max_length,
        sha256=hashlib.sha256(ascii(checkpoint.vocabulary).encode()).hexdigest(),
    )
    return Subject(
        checkpoint.net,
        lambda net, batch: net(batch[IDS], pair_ids=batch.get(PAIR_IDS)),
        TwoTextEncoder(encoder, encoder) if checkpoint.settings.pairs else encoder,
        Provenance(name, checkpoint.architecture, {"sha256": sha256}),
        task="classes",
        labels=tuple(checkpoint.labels),
        output="logits",
    )
