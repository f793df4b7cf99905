"""Word vectors from a Hugging Face model's input embeddings. The model is never built or run."""

import re
from collections.abc import Sequence

import numpy as np

from auditor._models.files.weights import naming_bad_paths
from auditor._models.huggingface import files as hf_files
from auditor._util.errors import AuditError

_TABLE = re.compile(r"(^|\.)(word_embeddings?|tok_embeddings|wte|embed_tokens|embed_in|shared|embeddings)\.weight$")
_LEAD = "a"  # many tokenizers spell a word differently at the start of a text
_REMEDY = "Give --embeddings a model that was saved whole, with its tokenizer, or a GloVe or fastText text file."


@naming_bad_paths()
def model_vectors(name: str, words: Sequence[str]) -> dict[str, np.ndarray]:
    """The mean over each word's pieces. A word with an unknown piece is left out."""
    folder = hf_files.folder_of(name)
    if not (folder / "config.json").exists() or not hf_files.has_tokenizer(folder):
        raise AuditError(f"{name} lacks config.json or a tokenizer. {_REMEDY}")
    try:
        tokenizer = hf_files.read_tokenizer(folder, hf_files.read_config(folder, name))
    except AuditError as error:  # its last sentence is a remedy in the options of `auditor check`
        raise AuditError(f"{str(error).rpartition('. ')[0]}. {_REMEDY}") from error
    weights = hf_files.read_model_weights(name, folder).weights
    table = next((weights[key] for key in sorted(weights) if _TABLE.search(key) and weights[key].ndim == 2), None)
    if table is None:
        raise AuditError(f"No table of input embeddings was found among the weights of {name}. {_REMEDY}")

    lead, *spelled = tokenizer([_LEAD, *(f"{_LEAD} {word}" for word in words)], add_special_tokens=False)["input_ids"]
    vectors = {}
    for word, ids in zip(words, spelled, strict=True):
        pieces = ids[len(lead) :]
        if pieces and tokenizer.unk_token_id not in pieces:
            if max(pieces) >= len(table):
                raise AuditError(f"The tokenizer of {name} has more tokens than its embeddings have rows. {_REMEDY}")
            vectors[word] = table[pieces].float().mean(0).numpy()
            if not np.isfinite(vectors[word]).all():
                raise AuditError(f"The embedding of a word in {name} is not finite. Use another model.", quote=word)
    return vectors
