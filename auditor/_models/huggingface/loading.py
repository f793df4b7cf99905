"""Hugging Face models: a folder, a hub name, bare weights or a LoRA adapter."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers.utils import logging

from auditor._config.settings import Settings
from auditor._core.model import Provenance
from auditor._hooks.hooked_module import IDS
from auditor._models.files.other_libraries import refuse_setfit
from auditor._models.files.weights import StateDict, sha256_of
from auditor._models.huggingface import files as hf_files
from auditor._models.huggingface.files import Stored
from auditor._models.huggingface.heads import build, call_head, labels_and_task, logits_in, refuse_headless
from auditor._models.huggingface.limits import length_limit
from auditor._models.huggingface.lora import build_adapted
from auditor._models.inputs.subwords import SubwordEncoder
from auditor._models.loaded import TextModule
from auditor._util.errors import AuditError


def load_pretrained(name: str, settings: Settings) -> TextModule:
    folder = hf_files.folder_of(name)
    local = Path(name).expanduser().is_dir()
    refuse_setfit(name, folder)
    with _quiet():
        if (folder / "adapter_config.json").exists():
            loaded = _adapted(name, folder, settings)
        else:
            if not local and (folder / "config.json").exists():
                refuse_headless(hf_files.read_config(folder, name), name)
            loaded = _plain(name, folder, hf_files.read_model_weights(name, folder), settings)
    loaded.provenance.facts["hub_revision"] = None if local else folder.name
    return loaded


def load_bare(path: Path, weights: StateDict, settings: Settings) -> TextModule:
    with _quiet():
        return _plain(str(path), path.parent, Stored([path], weights), settings)


@contextmanager
def _quiet() -> Iterator[None]:
    """What transformers would log about loading is checked here, and becomes an error where it matters."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _plain(name: str, folder: Path, stored: Stored, settings: Settings) -> TextModule:
    provenance, base = Provenance(name, "", {"sha256": sha256_of(stored.files)}), settings.base
    # A folder's own config describes its fine-tune. One that merely lies beside a file yields to --base.
    own_config = (folder / "config.json").exists() and not Path(name).is_file()
    config_folder = folder if own_config or not base else hf_files.folder_of(base)
    config = hf_files.read_config(config_folder, name if config_folder == folder else str(base))
    whole = folder if own_config and stored.is_standard else None
    net = build(config, stored.weights, name, settings.task, settings.labels, whole)
    if config_folder != folder or config.architectures != [type(net).__name__]:
        provenance.notes.append(f"The weights fit {type(net).__name__}. If your own class runs them, use --loader.")
    _note_unused_code(config_folder, net, provenance)
    tokenizer = _tokenizer(name, folder, base, config, provenance, bool(base), prefer_base=config_folder != folder)
    if config_folder != folder:
        _pad_as_trained(net, config, tokenizer, name)
    if base and own_config and tokenizer.name_or_path == str(folder):
        provenance.notes.append(f"--base was not used: {name} has its own config and tokenizer.")
    return _text_module(net, net, tokenizer, stored.weights, provenance, settings)


def _adapted(name: str, folder: Path, settings: Settings) -> TextModule:
    adapter = hf_files.read_adapter_weights(name, folder)
    provenance = Provenance(name, "", {"sha256": sha256_of(adapter.files)})
    base = named = settings.base or _stated_base(hf_files.read_json(folder / "adapter_config.json"))
    if Path(name).expanduser().is_dir() and hf_files.is_whole_model(folder):  # as from_pretrained does
        base = name
        unused = ", not to those of --base" if settings.base else ""
        provenance.notes.append(f"The adapter was applied to the weights that lie beside it{unused}.")
    if not base:
        raise AuditError(f"The adapter {name} does not name its base model. Name it with --base.")
    base_folder, own_config = hf_files.folder_of(base), (folder / "config.json").exists()
    config = hf_files.read_config(*((folder, name) if own_config else (base_folder, base)))
    stored = hf_files.read_model_weights(base, base_folder)
    provenance.facts["base_sha256"] = sha256_of(stored.files)
    adapted = build_adapted(folder, config, stored.weights, adapter.weights, name, settings)
    tokenizer = _tokenizer(name, folder, named, config, provenance, bool(settings.base))
    _pad_as_trained(net := adapted.get_base_model(), config, tokenizer, name)
    _note_unused_code(folder if own_config else base_folder, net, provenance)
    return _text_module(net, adapted, tokenizer, adapter.weights, provenance, settings)


def _stated_base(adapter: Mapping[str, Any]) -> str | None:
    base, revision = adapter.get("base_model_name_or_path"), adapter.get("revision")
    return f"{base}@{revision}" if base and revision and not Path(base).expanduser().is_dir() else base


def _note_unused_code(folder: Path, net: Any, provenance: Provenance) -> None:
    if hf_files.own_classes(folder):
        provenance.warnings.append(
            f"The config names code of its own, which was not run; transformers' {type(net).__name__} was. "
            "If you serve the model with trust_remote_code=True, build it that way in a --loader."
        )


def _pad_as_trained(net: Any, config: Any, tokenizer: Any, name: str) -> None:
    """A decoder's head reads the last token that is not padding. Training sets that id, and does not save it here."""
    if getattr(config, "pad_token_id", None) is not None:
        return
    if tokenizer.pad_token_id is not None:
        net.config.pad_token_id = tokenizer.pad_token_id
    elif "ForSequence" in type(net).__name__ and tokenizer("a")[IDS][-1:] == [tokenizer.eos_token_id]:
        raise AuditError(
            f"The token that {name} reads depends on its pad token, and neither the base nor the tokenizer has one. "
            "Save the tokenizer that it was trained with beside it."
        )


def _text_module(
    net: Any, whole: Any, tokenizer: Any, weights: StateDict, provenance: Provenance, settings: Settings
) -> TextModule:
    """`whole` is what its library hands to a user: the model itself, or peft's wrapper around it."""
    if any(tensor.dtype in (torch.float16, torch.bfloat16) for tensor in weights.values()):
        provenance.notes.append("The weights are half precision; the audit ran in float32.")
    provenance.kind = type(net).__name__
    labels, task = labels_and_task(net, settings.labels)
    if settings.task == "classes" and len(labels) == 1:
        labels = ("0", "1")
    encoder = SubwordEncoder(tokenizer, length_limit(net, tokenizer))

    def served(inputs: Mapping[str, list[int]]) -> Tensor:
        batch = {name: torch.tensor([values], device=net.device) for name, values in inputs.items()}
        return logits_in(whole(**batch, return_dict=True))

    return TextModule(net, call_head, encoder, provenance, task, labels, output="logits", served=served)


def _tokenizer(
    name: str,
    folder: Path,
    base: str | None,
    config: Any,
    provenance: Provenance,
    replaces_own: bool,
    prefer_base: bool = False,
) -> Any:
    """`replaces_own`: the user named `base`, so it stands in for a tokenizer that cannot be loaded."""
    if hf_files.has_tokenizer(folder) and not prefer_base:
        try:
            return hf_files.read_tokenizer(folder, config)
        except AuditError:
            if not replaces_own:
                raise
    parent = folder.resolve().parent
    if not base and folder.resolve().name.startswith("checkpoint-") and hf_files.has_tokenizer(parent):
        base = str(parent)  # a Trainer saves the tokenizer once, with the final model
    find: Callable[[str], Path | None] = hf_files.folder_of
    if not base and (folder / "config.json").exists():
        base = hf_files.read_json(folder / "config.json").get("_name_or_path")
        if Path(name).expanduser().exists():  # this is only where it was once loaded from, perhaps a private path
            find = hf_files.folder_at_hand
    try:
        source = find(base) if base else None
    except AuditError:
        source = None
    if source is None or not hf_files.has_tokenizer(source):
        raise AuditError(
            f"{name} has no tokenizer files{f', and none were found for {base}' if base else ''}. "
            "Name the model that was fine-tuned, or a folder with its tokenizer, with --base."
        )
    provenance.notes.append(f"The tokenizer is that of {base}.")
    return hf_files.read_tokenizer(source, config)
