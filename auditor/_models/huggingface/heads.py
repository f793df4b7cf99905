"""Builds the Hugging Face model that a set of weights belongs to. Every weight must find its place."""

import copy
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from auditor._config.class_names import class_names
from auditor._hooks.hooked_module import IDS, MASK, Batch
from auditor._models.files.weights import StateDict
from auditor._models.huggingface.files import offline
from auditor._models.targets.tags import is_tag_set
from auditor._util.errors import AuditError, brief

_HEADS = {
    "classes": ("ForSequenceClassification", "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING"),
    "tokens": ("ForTokenClassification", "MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING"),
    "span": ("ForQuestionAnswering", "MODEL_FOR_QUESTION_ANSWERING_MAPPING"),
}
_PROBLEMS = {
    "regression": "score",
    "single_label_classification": "classes",
    "multi_label_classification": "multi-label",
}
GENERATION = "generation"
_OWN_HEAD = re.compile(r"(^|\.)(score|classifier|classification_head|qa_outputs)\.")
_GENERATIVE = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_MARKER = 7919  # a class count that no other size equals, to find the head's last layer
# Buffers that older versions saved, and pre-training heads that a classifier never calls.
_LEFT_OVER = re.compile(
    r"position_ids$|token_type_ids$|\.attn\.(masked_)?bias$|inv_freq$|(^|\.)pooler\.|"
    r"^(cls|lm_head|lm_predictions|mask_predictions|predictions|sop_classifier|decoder|head|"
    r"discriminator_predictions|vocab_(transform|layer_norm|projector))\."
)


def refuse_headless(config: Any, name: str) -> None:
    """By what the config declares, before any weights are fetched."""
    if _declared(config).endswith(("ForMaskedLM", "ForPreTraining", "Model")) and not _generates(config):
        raise _headless(name)


def task_of(config: Any, weights: StateDict, wanted: str | None, name: str) -> str | None:
    """A fine-tune may keep its base's config, so a head among the weights goes before what that declares."""
    if not _generates(config) or any(map(_OWN_HEAD.search, weights)):
        return wanted
    if wanted not in (None, GENERATION):
        raise AuditError(f"{name} generates text ({_declared(config)}), and has no other head. Leave --task out.")
    return GENERATION


def _declared(config: Any) -> str:
    return (config.architectures or [""])[0]


def _generates(config: Any) -> bool:
    return _declared(config).endswith(_GENERATIVE)


def _headless(name: str) -> AuditError:
    return AuditError(
        f"{name} has no trained classification head, and a random one would make the audit meaningless. "
        "Name a fine-tuned checkpoint."
    )


@offline()
def build(
    config: Any,
    stored: StateDict,
    name: str,
    task: str | None,
    labels: Sequence[str] | None,
    folder: Path | None = None,
) -> nn.Module:
    """The weights decide the head. If they are a whole `folder`'s, transformers then loads that itself."""
    if any(key.endswith("zero_point") or tensor.dtype in (torch.int8, torch.qint8) for key, tensor in stored.items()):
        raise AuditError(
            f"{name} is quantised, and its config does not say how. Audit the float weights, or build the "
            "quantised model in a --loader."
        )
    if task == GENERATION:
        return _loaded(_generator_class(config, name), config, folder, stored, stored, name)
    kinds = _kinds_to_try(config, task, labels)
    skeletons = [_skeleton(config, kind) for kind in kinds]
    if not skeletons:
        raise AuditError(f"transformers has no '{task or 'classes'}' head for {config.model_type}. Check --task.")
    weights, outside = _without_prefix(stored, skeletons[0], name)
    skeleton = next((candidate for candidate in skeletons if _head_keys(candidate) <= set(weights)), None)
    strays = [key for key, tensor in outside.items() if tensor.ndim >= 2]
    if skeleton is None or strays:
        base = f"{skeletons[0].base_model_prefix}."
        strays += [key for key in weights if not key.startswith(base) and not _LEFT_OVER.search(key)]
        if not strays:
            raise _headless(name)
        missing = sorted(_head_keys(skeletons[0]) - set(weights))
        raise AuditError(
            f"The head in {name} ({_some(strays)}) is not that of {type(skeletons[0]).__name__}"
            f"{f': it lacks {_some(missing)}' if missing else ''}. "
            "If it is your own class, load it with --loader and auditor.wrap; if a tagger, add --task tokens."
        )

    config = copy.deepcopy(config)
    for key, parameter in skeleton.named_parameters():
        if parameter.shape[:1] == (_MARKER,) and key in _head_keys(skeleton) and len(weights[key]) != config.num_labels:
            config.num_labels = len(weights[key])
    if getattr(config, "pad_token_id", None) is None:
        config.pad_token_id = -1  # GPT-2 refuses batches without one; no row is ever padded
    config.use_cache = False
    if weights.keys() == stored.keys():
        weights = stored
    return _loaded(type(skeleton), config, folder, stored, weights, name)


def _loaded(head: Any, config: Any, folder: Path | None, stored: StateDict, weights: StateDict, name: str) -> nn.Module:
    if folder is None or weights is not stored:
        return _filled(head, config, None, weights, name)
    stored.update({key: tensor.to("meta") for key, tensor in stored.items()})  # not two copies in memory
    net = _filled(head, config, folder, None, name)
    for parameter in net.parameters():  # they are mapped from a file that a training run may overwrite
        parameter.data = parameter.data.clone()
    return net


def _generator_class(config: Any, name: str) -> Any:
    kind = "SEQ_TO_SEQ_CAUSAL_LM" if config.is_encoder_decoder else "CAUSAL_LM"
    classes = getattr(transformers, f"MODEL_FOR_{kind}_MAPPING")
    if type(config) not in classes or _declared(config).endswith(("ForMaskedLM", *(end for end, _ in _HEADS.values()))):
        raise AuditError(
            f"{name} ({_declared(config) or config.model_type}) is no model that generates text from text. "
            "Name a causal or an encoder-decoder language model, or leave --task out."
        )
    return classes[type(config)]


def _kinds_to_try(config: Any, task: str | None, labels: Sequence[str] | None) -> list[str]:
    kinds = [kind for kind, (_, mapping) in _HEADS.items() if type(config) in getattr(transformers, mapping)]
    if task is not None:
        return [kind for kind in kinds if kind == (task if task in _HEADS else "classes")]
    # Some families give taggers and classifiers the same keys, so the order decides.
    declared = [kind for kind in kinds if _declared(config).endswith(_HEADS[kind][0])]
    tagger = ["tokens"] if "tokens" in kinds and is_tag_set(tuple(labels or config.id2label.values())) else []
    # A lone linear layer is more often a user's own head than a tagger's, so that is never assumed.
    return list(dict.fromkeys([*declared, *tagger, *(kind for kind in kinds if kind != "tokens")]))


def _skeleton(config: Any, kind: str) -> Any:
    config = copy.deepcopy(config)
    config.num_labels = 2 if kind == "span" else _MARKER
    config._attn_implementation = "eager"
    with torch.device("meta"):
        return getattr(transformers, _HEADS[kind][1])[type(config)](config)


def _head_keys(skeleton: Any) -> set[str]:
    base = f"{skeleton.base_model_prefix}."
    return {key for key, _ in skeleton.named_parameters() if not key.startswith(base) or ".pooler." in key}


def _without_prefix(weights: StateDict, skeleton: Any, name: str) -> tuple[StateDict, StateDict]:
    """The weights under the names that transformers uses, and those outside the model."""
    table = skeleton.get_input_embeddings().weight
    anchor = next(key for key, parameter in skeleton.named_parameters() if parameter is table)
    prefixes = [key.removesuffix(anchor) for key in weights if f".{key}".endswith(f".{anchor}")]
    if len(prefixes) == 1:
        inside = {key.removeprefix(prefixes[0]): weights[key] for key in weights if key.startswith(prefixes[0])}
        return inside, {key: weights[key] for key in weights if not key.startswith(prefixes[0])}
    base = f"{skeleton.base_model_prefix}."
    if anchor.removeprefix(base) in weights:  # an encoder saved alone, perhaps with a head added
        parts = {part for part, _ in skeleton.base_model.named_children()}
        return {(base if key.partition(".")[0] in parts else "") + key: weights[key] for key in weights}, {}
    raise AuditError(
        f"The weights in {name} ({_some(list(weights))}) are not those of one {skeleton.config.model_type} model. "
        "Check --base. If the model is your own class, load it with --loader and auditor.wrap."
    )


def _filled(head: Any, config: Any, folder: Path | None, weights: StateDict | None, name: str) -> nn.Module:
    try:
        net, report = head.from_pretrained(
            folder,
            config=config,
            state_dict=weights,
            weights_only=True,
            dtype=torch.float32,
            # Always named here: a config could name a kernel to download.
            attn_implementation="sdpa" if head._supports_sdpa else "eager",
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # so that they are listed, and refused below
        )
    except Exception as error:
        raise AuditError(f"Cannot build {head.__name__} from {name} ({brief(error)}). Check --base.") from error
    problems = {
        "lacks": list(report["missing_keys"]),
        "has the wrong shape for": [entry[0] for entry in report["mismatched_keys"]],
        "has no place in the model for": [key for key in report["unexpected_keys"] if not _LEFT_OVER.search(key)],
    }
    for problem, keys in problems.items():
        if keys:
            raise AuditError(
                f"{name} {problem} {_some(sorted(keys))}, so it is not this {head.__name__}. "
                "Check that the config, or --base, is the one that it was trained with."
            )
    return net


def _some(keys: Sequence[str]) -> str:
    return ", ".join(keys[:3]) + (f" and {len(keys) - 3} more" if len(keys) > 3 else "")


def call_head(net: nn.Module, batch: Batch) -> Tensor:
    return logits_in(net(**{MASK: torch.ones_like(batch[IDS])} | batch, return_dict=True))


def logits_in(output: Any) -> Tensor:
    if "start_logits" in output:
        return torch.stack([output.start_logits, output.end_logits], dim=-1)
    return output.logits


def labels_and_task(net: Any, given: Sequence[str] | None) -> tuple[tuple[str, ...], str | None]:
    """The task is None where only the data's labels can tell."""
    config = net.config
    labels = tuple(str(config.id2label[number]) for number in sorted(config.id2label))
    labels = labels if given is None else class_names(given)
    kind = next(kind for kind, (ending, _) in _HEADS.items() if ending in type(net).__name__)
    if kind != "classes":
        return labels, kind
    if config.num_labels == 1 and len(labels) == 1 and config.problem_type == "multi_label_classification":
        return (("0", "1") if labels == ("LABEL_0",) else (f"not {labels[0]}", labels[0])), "classes"
    if config.num_labels == 1:
        return labels, "classes" if len(labels) == 2 else "score"
    return labels, _PROBLEMS.get(config.problem_type)
