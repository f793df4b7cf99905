"""Hugging Face models: a folder, a hub name, bare weights or a LoRA adapter."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers.utils import logging

from auditor._config.settings import Settings
from auditor._core.model import Provenance
from auditor._models.files.weights import StateDict, sha256_of
from auditor._models.huggingface import files as hf_files
from auditor._models.huggingface.heads import build, call_head, labels_and_task, refuse_headless
from auditor._models.huggingface.limits import length_limit
from auditor._models.huggingface.lora import build_adapted
from auditor._models.inputs.encoders import SubwordEncoder
from auditor._models.loaded import TextModule
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

_ENCODER_DECODER = Cause("encoder-decoder", "an encoder-decoder has no single heatmap of attention")


def load_pretrained(name: str, settings: Settings, several_labels: bool) -> TextModule:
    folder = hf_files.folder_of(name)
    local = Path(name).expanduser().is_dir()
    with _quiet():
        if not local and (folder / "config.json").exists() and not (folder / "adapter_config.json").exists():
            refuse_headless(hf_files.read_config(folder, name), name)
        files = hf_files.weight_files(name, folder)
        loaded = _loaded(name, folder, files, hf_files.read_weights(files), settings, several_labels)
    loaded.provenance.facts["hub_revision"] = None if local else folder.name
    return loaded


def load_bare(path: Path, weights: StateDict, settings: Settings, several_labels: bool) -> TextModule:
    with _quiet():
        return _loaded(str(path), path.parent, [path], weights, settings, several_labels)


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


def _loaded(
    name: str, folder: Path, files: list[Path], weights: StateDict, settings: Settings, several_labels: bool
) -> TextModule:
    provenance = Provenance(name, "", {"sha256": sha256_of(files)})
    base = settings.base
    is_adapter = files[0].name.startswith("adapter_model")
    if is_adapter:
        base = base or hf_files.read_json(folder / "adapter_config.json").get("base_model_name_or_path")
        if not base:
            raise AuditError(f"The adapter {name} does not name its base model. Name it with --base.")
    # A folder's own config describes its fine-tune. One that merely lies beside a file yields to --base.
    own_config = (folder / "config.json").exists() and not Path(name).is_file()
    config_folder = folder if own_config or not base else hf_files.folder_of(base)
    config = hf_files.read_config(config_folder, name if config_folder == folder else str(base))
    if is_adapter:
        assert base is not None
        base_files = hf_files.weight_files(base, hf_files.folder_of(base))
        provenance.facts["base_sha256"] = sha256_of(base_files)
        net = build_adapted(folder, config, hf_files.read_weights(base_files), weights, name, settings)
    else:
        net = build(config, weights, name, settings.task, settings.labels)
    if any(tensor.dtype in (torch.float16, torch.bfloat16) for tensor in weights.values()):
        provenance.notes.append("The weights are half precision; the audit ran in float32.")

    provenance.kind = type(net).__name__
    if not is_adapter and (config_folder != folder or config.architectures != [provenance.kind]):
        provenance.notes.append(f"The weights fit {provenance.kind}. If your own class runs them, use --loader.")
    tokenizer = _tokenizer(
        name, folder, base, config, provenance, prefer_base=config_folder != folder and not is_adapter
    )
    labels, task = labels_and_task(net, settings.labels, several_labels)
    if settings.task == "classes" and len(labels) == 1:
        labels = ("0", "1")
    return TextModule(
        net,
        call_head,
        SubwordEncoder(tokenizer, length_limit(net, tokenizer)),
        provenance,
        task,
        labels,
        output="logits",
        no_attention=_ENCODER_DECODER if config.is_encoder_decoder else None,
    )


def _tokenizer(
    name: str, folder: Path, base: str | None, config: Any, provenance: Provenance, prefer_base: bool
) -> Any:
    if hf_files.has_tokenizer(folder) and not prefer_base:
        return hf_files.read_tokenizer(folder, config)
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
