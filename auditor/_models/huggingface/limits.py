"""The longest input that a Hugging Face encoder takes."""

from typing import Any

from torch import nn

_NO_LIMIT = 1_000_000  # tokenizers state 1e30 for "unknown"


def length_limit(net: nn.Module, tokenizer: Any) -> int | None:
    limits = [tokenizer.model_max_length] if tokenizer.model_max_length < _NO_LIMIT else []
    for module in net.modules():
        stated = getattr(getattr(module, "config", None), "max_position_embeddings", None)
        if isinstance(stated, int) and stated > 0:
            limits.append(stated)
        # RoBERTa and its kin count positions from just past the padding id.
        table = getattr(module, "position_embeddings", None)
        if isinstance(table, nn.Embedding) and table.padding_idx is not None:
            limits.append(table.num_embeddings - table.padding_idx - 1)
    return min(limits, default=None)
