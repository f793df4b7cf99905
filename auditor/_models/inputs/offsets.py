"""Where in its text each token of a Hugging Face tokenizer lies, whether or not the tokenizer says."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from auditor._hooks.hooked_module import IDS
from auditor._models.inputs.alignment import covering
from auditor._util.errors import AuditError, brief, kind_and_place
from auditor._util.failures import TOKENIZER, ModelFailed

_SAMPLE = "Naïve @user can't   read 1,234 URLs: http://a.b/c, 日本語の本 Tiếng_Việt 🙂"


def with_offsets(tokenizer: Any, texts: Sequence[str]) -> tuple[Mapping[str, list[int]], np.ndarray, np.ndarray]:
    """The tokenizer's output, with each token's start and end, and its text's number (-1 for an added token).

    By text, not by id: a literal "[SEP]" or an unknown word in the text is a unit like any other.
    """
    if getattr(tokenizer, "is_fast", False):
        encoded = tokenizer(*texts, truncation=False, return_offsets_mapping=True, verbose=False)
        parts = [-1 if part is None else part for part in encoded.sequence_ids()]
        return encoded, np.array(encoded["offset_mapping"], np.int64).reshape(-1, 2), np.array(parts, np.int64)
    return _aligned(tokenizer, texts)


def _aligned(tokenizer: Any, texts: Sequence[str]) -> tuple[Mapping[str, list[int]], np.ndarray, np.ndarray]:
    try:
        encoded = tokenizer(*texts, truncation=False, verbose=False)
        pieces = [tokenizer.tokenize(text) for text in texts]
        spans = [covering(text, own, cache(tokenizer.tokenize)) for text, own in zip(texts, pieces, strict=True)]
    except Exception as error:
        message = f"The tokenizer failed ({kind_and_place(error)}). Fix it."
        raise ModelFailed(message, TOKENIZER, quote=brief(error)) from None
    # Negative numbers stand for the texts' own tokens, to see where it puts its special ones.
    layout = np.array(
        tokenizer.build_inputs_with_special_tokens(*([-1 - at] * len(own) for at, own in enumerate(pieces)))
    )
    ids, parts = np.array(encoded[IDS], np.int64), np.where(layout < 0, -1 - layout, -1).astype(np.int64)
    offsets = np.zeros((len(ids), 2), np.int64)
    for at, own in enumerate(pieces):
        if len(parts) != len(ids) or ids[parts == at].tolist() != tokenizer.convert_tokens_to_ids(own):
            raise AuditError(
                f"{type(tokenizer).__name__} gives no offsets, and its ids are not those of its tokens, so they cannot "
                "be matched to words. Audit the model through auditor.wrap_predict, in a --loader."
            )
        offsets[parts == at] = np.array(spans[at], np.int64).reshape(-1, 2)
    return encoded, offsets, parts


def rules_of(tokenizer: Any) -> list[Any]:
    """What decides its tokens, besides its vocabulary."""
    if getattr(tokenizer, "is_fast", False):
        steps = (tokenizer.backend_tokenizer.normalizer, tokenizer.backend_tokenizer.pre_tokenizer)
        return [step.__getstate__() for step in steps if step is not None]
    return [type(tokenizer).__name__, list(getattr(tokenizer, "bpe_ranks", ())), tokenizer.tokenize(_SAMPLE)]
