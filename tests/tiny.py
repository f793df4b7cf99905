"""Tiny random Hugging Face models, with tokenizers made on the spot. Nothing is downloaded."""

from functools import cache

import torch
import transformers
from support import sample_records
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

_SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}
FAMILIES = {
    "bert": _SIZES,
    "distilbert": {"dim": 32, "n_layers": 3, "n_heads": 2, "hidden_dim": 48},
    "roberta": _SIZES,
    "xlm-roberta": _SIZES,
    "electra": _SIZES | {"embedding_size": 16},
    "albert": _SIZES | {"embedding_size": 16},
    "deberta-v2": _SIZES | {"pooler_hidden_size": 32, "relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    "mpnet": _SIZES,
    "modernbert": _SIZES | {"local_attention": 8, "classifier_pooling": "mean", "cls_token_id": 0, "sep_token_id": 2},
    "gpt2": {"n_embd": 32, "n_layer": 3, "n_head": 2},
}
_HEADS = {
    "classes": transformers.AutoModelForSequenceClassification,
    "tokens": transformers.AutoModelForTokenClassification,
    "span": transformers.AutoModelForQuestionAnswering,
}
_SPECIAL = {"cls_token": "[CLS]", "pad_token": "[PAD]", "sep_token": "[SEP]", "unk_token": "[UNK]"}
_SPECIAL["mask_token"] = "[MASK]"


@cache
def tokenizer(family="bert"):
    """WordPiece over the sample's words, the longer ones in two pieces. GPT-2's adds no special tokens."""
    splitter = pre_tokenizers.BertPreTokenizer()
    words = {word for record in sample_records() for word, _ in splitter.pre_tokenize_str(record["text"].lower())}
    pieces = {piece for word in words for piece in ([word[:5], f"##{word[5:]}"] if len(word) > 7 else [word])}
    vocabulary = {token: number for number, token in enumerate([*_SPECIAL.values(), *sorted(pieces)])}
    backend = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), splitter
    if family == "gpt2":
        return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="[UNK]", eos_token="[SEP]")
    backend.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", pair="[CLS] $A [SEP] $B:1 [SEP]:1", special_tokens=[("[CLS]", 0), ("[SEP]", 2)]
    )
    names = ["input_ids", "attention_mask", *(["token_type_ids"] if family in ("bert", "electra", "albert") else [])]
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, model_input_names=names, **_SPECIAL)


def config(family="bert", **overrides):
    # Large weights, so that the output reacts to its input as a trained model's does.
    shared = {"vocab_size": len(tokenizer(family)), "max_position_embeddings": 66, "initializer_range": 0.3}
    shared |= {"pad_token_id": None if family == "gpt2" else 1, "bos_token_id": 0, "eos_token_id": 2}
    return transformers.AutoConfig.for_model(family, **(shared | FAMILIES[family] | overrides))


def model(family="bert", head="classes", labels=("negative", "positive"), seed=0, **overrides):
    torch.manual_seed(seed)
    names = {"id2label": dict(enumerate(labels)), "label2id": {name: n for n, name in enumerate(labels)}}
    return _HEADS[head].from_config(config(family, **names, **overrides), attn_implementation="eager").eval()


def saved(folder, family="bert", **options):
    """Saves a model with its tokenizer, and returns the model."""
    net = model(family, **options)
    net.save_pretrained(folder)
    tokenizer(family).save_pretrained(folder)
    return net


def per_word(report, row, text, per_token, family="bert"):
    """Sums a value per token over each word of the report, by the tokenizer's own offsets."""
    offsets = tokenizer(family)(text, return_offsets_mapping=True)["offset_mapping"]
    words = [entry for entry in report.attributions.to_pylist() if (entry["row"], entry["method"]) == (row, "random")]
    inside = [[word["start"] <= start < end <= word["end"] for start, end in offsets] for word in words]
    return (torch.tensor(inside) * per_token.double()).sum(1).numpy()
