"""Hugging Face models: a folder, a hub name, bare weights or a LoRA adapter."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from auditor._config.settings import Settings
from auditor._core.model import Provenance
from auditor._hooks.hooked_module import IDS
from auditor._models.data_shape import DataShape
from auditor._models.files.other_libraries import refuse_setfit
from auditor._models.files.weights import StateDict, sha256_of
from auditor._models.generators.verify import loaded_generator, require_sources
from auditor._models.huggingface import files as hf_files
from auditor._models.huggingface.files import Stored
from auditor._models.huggingface.heads import (
    GENERATION,
    build,
    call_head,
    labels_and_task,
    logits_in,
    refuse_headless,
    task_of,
)
from auditor._models.huggingface.limits import length_limit
from auditor._models.huggingface.lora import build_adapted, task_of_adapter
from auditor._models.inputs.subwords import SubwordEncoder
from auditor._models.loaded import LoadedModel, TextModule
from auditor._util.errors import AuditError


def load_pretrained(name: str, settings: Settings, shape: DataShape) -> TextModule | LoadedModel:
    folder = hf_files.folder_of(name)
    local = Path(name).expanduser().is_dir()
    refuse_setfit(name, folder)
    with _seeded_apart():
        if (folder / "adapter_config.json").exists():
            loaded = _adapted(name, folder, settings, shape)
        else:
            if not local and (folder / "config.json").exists():
                refuse_headless(config := hf_files.read_config(folder, name), name)
                if task_of(config, {}, settings.task, name) == GENERATION:
                    require_sources(name, settings, shape)
            loaded = _plain(name, folder, hf_files.read_model_weights(name, folder), settings, shape)
    loaded.provenance.facts["hub_revision"] = None if local else folder.name
    return loaded


def load_bare(path: Path, weights: StateDict, settings: Settings, shape: DataShape) -> TextModule | LoadedModel:
    with _seeded_apart():
        return _plain(str(path), path.parent, Stored([path], weights), settings, shape)


@contextmanager
def _seeded_apart() -> Iterator[None]:
    """Building a model draws random numbers."""
    with hf_files.quiet(), torch.random.fork_rng(devices=[]):
        yield


def _plain(name: str, folder: Path, stored: Stored, settings: Settings, shape: DataShape) -> TextModule | LoadedModel:
    base = settings.base
    # A folder's own config describes its fine-tune. One that merely lies beside a file yields to --base.
    own_config = (folder / "config.json").exists() and not Path(name).is_file()
    config_folder = folder if own_config or not base else hf_files.folder_of(base)
    config = hf_files.read_config(config_folder, name if config_folder == folder else str(base))
    whole = folder if own_config and stored.is_standard else None
    if (task := task_of(config, stored.weights, settings.task, name)) == GENERATION:
        require_sources(name, settings, shape)
    provenance = Provenance(name, "", {"sha256": sha256_of(stored.files)})
    net = build(config, stored.weights, name, task, settings.labels, whole)
    if config_folder != folder or config.architectures != [type(net).__name__]:
        provenance.notes.append(f"The weights fit {type(net).__name__}. If your own class runs them, use --loader.")
    _note_unused_code(config_folder, net, provenance)
    tokenizer = _tokenizer(name, folder, base, config, provenance, bool(base), prefer_base=config_folder != folder)
    if config_folder != folder:
        _pad_as_trained(net, config, tokenizer, name)
    if base and own_config and tokenizer.name_or_path == str(folder):
        provenance.notes.append(f"--base was not used: {name} has its own config and tokenizer.")
    return _loaded(net, net, tokenizer, stored.weights, provenance, settings, task)


def _adapted(name: str, folder: Path, settings: Settings, shape: DataShape) -> TextModule | LoadedModel:
    stated = hf_files.read_json(folder / "adapter_config.json")
    if (task := settings.task or task_of_adapter(stated)) == GENERATION:
        require_sources(name, settings, shape)
    adapter = hf_files.read_adapter_weights(name, folder)
    provenance = Provenance(name, "", {"sha256": sha256_of(adapter.files)})
    base = named = settings.base or _stated_base(stated)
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
    adapted = build_adapted(folder, config, stored.weights, adapter.weights, name, task, settings.labels)
    tokenizer = _tokenizer(name, folder, named, config, provenance, bool(settings.base))
    _pad_as_trained(net := adapted.get_base_model(), config, tokenizer, name)
    _note_unused_code(folder if own_config else base_folder, net, provenance)
    return _loaded(net, adapted, tokenizer, adapter.weights, provenance, settings, task)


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


def _loaded(
    net: Any,
    whole: Any,
    tokenizer: Any,
    weights: StateDict,
    provenance: Provenance,
    settings: Settings,
    task: str | None,
) -> TextModule | LoadedModel:
    """`whole` is what its library hands to a user: the model itself, or peft's wrapper around it."""
    if any(tensor.dtype in (torch.float16, torch.bfloat16) for tensor in weights.values()):
        provenance.notes.append("The weights are half precision; the audit ran in float32.")
    provenance.kind = type(net).__name__
    if task == GENERATION:
        return loaded_generator(net, tokenizer, provenance, settings)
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
