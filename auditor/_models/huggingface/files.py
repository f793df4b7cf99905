"""Finds a Hugging Face model's config, tokenizer and weights, on disk or on the hub. No code is fetched."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import transformers
from transformers import CONFIG_MAPPING, AutoConfig, AutoTokenizer

from auditor._models.files.names import without_revision
from auditor._models.files.weights import LFS_POINTER, StateDict, read_weights_file, state_dict_in
from auditor._util.errors import AuditError, brief

_DESCRIPTIONS = ["*.json", "*.txt", "*.model", "*.codes", "*.spm", "*.jinja"]
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_FEWEST_ORDINARY_TOKENS = 2


def folder_of(name: str) -> Path:
    """A local folder as it is; for a hub name, the small files."""
    local = Path(name).expanduser()
    return local if local.is_dir() else _download(name, _DESCRIPTIONS)


def folder_at_hand(name: str) -> Path | None:
    """A local folder, or what the cache holds of a hub name. The hub never hears of it."""
    if os.path.isdir(local := os.path.expanduser(name)):  # noqa: PTH111, PTH112 - Path raises on another's folder
        return Path(local)
    repository, revision = without_revision(name)
    with suppress(ValueError):
        for file in ("config.json", "tokenizer_config.json"):
            if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, file, revision=revision), str):
                return Path(cached).parent
    return None


@contextmanager
def offline() -> Iterator[None]:
    """For all work on files that are here. Merely importing some model classes asks the hub for kernels."""
    constants = huggingface_hub.constants
    before, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = before


@contextmanager
def quiet() -> Iterator[None]:
    """What transformers would log is checked by the auditor, and becomes an error where it matters."""
    logs = transformers.utils.logging
    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()


def _download(name: str, patterns: list[str], revision: str | None = None) -> Path:
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    repository, pinned = without_revision(name)
    try:
        with huggingface_hub.utils.disable_progress_bars():
            return Path(
                huggingface_hub.snapshot_download(
                    repository, revision=revision or pinned, allow_patterns=patterns, ignore_patterns=["*/*"]
                )
            )
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        if patterns != _DESCRIPTIONS and (status := _refusal_in(error)):
            raise AuditError(
                f"The hub refused the weights of {name} (HTTP {status}). Set HF_TOKEN to a token that may read them; "
                "a gated model also needs its terms accepted on its page. A proxy may refuse them too."
            ) from error
        # With no network, what an earlier `from_pretrained` left in the cache may be all that is needed.
        if cached := folder_at_hand(name):
            return cached
        if isinstance(error, huggingface_hub.errors.RevisionNotFoundError):
            raise AuditError(
                f"{repository} has no revision '{pinned}' on the hub. After the @, name a branch, a tag or a commit."
            ) from error
        raise AuditError(
            f"{name} is not a file or a folder here, and the Hugging Face hub did not provide it "
            f"({type(error).__name__}). Check the name and the network; a private model needs HF_TOKEN."
        ) from error


def _refusal_in(error: BaseException | None) -> int | None:
    while error is not None:
        if (status := getattr(getattr(error, "response", None), "status_code", None)) in (401, 403):
            return status
        error = error.__cause__
    return None


@dataclass(frozen=True)
class Stored:
    files: list[Path]
    weights: StateDict
    is_standard: bool = False  # named and laid out as `from_pretrained` expects


def read_model_weights(name: str, folder: Path) -> Stored:
    standard = _named_files(name, folder, _weight_names(folder))
    contents = {file: read_weights_file(file) for file in standard or _other_file(name, folder)}
    weights = {key: each for file, content in contents.items() for key, each in state_dict_in(content, file).items()}
    is_flat = all(content.keys() <= weights.keys() for content in contents.values())
    return Stored(list(contents), weights, bool(standard) and is_flat)


def read_adapter_weights(name: str, folder: Path) -> Stored:
    if not (files := _named_files(name, folder, _ADAPTER_WEIGHTS)):
        raise AuditError(
            f"{name} has an adapter_config.json, and no {_ADAPTER_WEIGHTS[0]}. Save the adapter again; or, if it was "
            "merged into the weights, remove that file."
        )
    return Stored(files, state_dict_in(read_weights_file(files[0]), files[0]))


def is_whole_model(folder: Path) -> bool:
    return (folder / "config.json").exists() and bool(_named_files(str(folder), folder, _weight_names(folder)))


def _weight_names(folder: Path) -> Sequence[str]:
    config = read_json(folder / "config.json") if (folder / "config.json").exists() else {}
    if not (stated := config.get("transformers_weights")):
        return _WEIGHTS
    if Path(str(stated)).is_absolute() or ".." in Path(str(stated)).parts:
        raise AuditError(f"transformers_weights in {folder / 'config.json'} leads out of its folder. Remove that key.")
    return [str(stated).removesuffix(".index.json")]


def _named_files(name: str, folder: Path, names: Sequence[str]) -> list[Path]:
    for file in names:
        if not Path(name).expanduser().is_dir() and not (folder / file).exists():
            stem, _, ending = file.rpartition(".")
            folder = _download(name, [file, f"{stem}-*-of-*.{ending}"], revision=folder.name)
        if (folder / file).exists():
            return [folder / file]
        if (index := folder / f"{file}.index.json").exists():
            shards = read_json(index).get("weight_map", {}).values()
            return [folder / Path(shard).name for shard in sorted(set(shards))]
    if names not in (_WEIGHTS, _ADAPTER_WEIGHTS):
        raise AuditError(f"{name} lacks {names[0]}, which its config names as its weights. Copy it again.")
    return []


def _other_file(name: str, folder: Path) -> list[Path]:
    others = sorted(path for path in folder.iterdir() if path.suffix in (".pt", ".pth", ".ckpt", ".safetensors"))
    if len(others) == 1:
        return others
    if not Path(name).expanduser().is_dir():
        raise AuditError(f"The hub gave no PyTorch weights for {name}. Check the repository and the network.")
    choices = others or sorted(folder.glob("checkpoint-*"))
    remedy = f"Name one, such as {choices[0]}" if choices else "Name the folder that save_pretrained wrote"
    raise AuditError(f"{name} has no single set of model weights. {remedy}.")


def read_json(path: Path) -> dict[str, Any]:
    _refuse_pointers([path])
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise AuditError(f"Cannot read {path} ({brief(error)}). Fetch or save it again.") from error


def _refuse_pointers(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError), path.open("rb") as file:
            if file.read(len(LFS_POINTER)) == LFS_POINTER:
                raise AuditError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull` to fetch it.")


def own_classes(folder: Path) -> list[str]:
    """The model classes that a config names in code of its own."""
    named = read_json(folder / "config.json").get("auto_map", {})
    return [str(place).rpartition(".")[2] for key, place in named.items() if key.startswith("AutoModel")]


def _is_native(name: str, model_type: str) -> bool:
    """A family that transformers has taken in keeps its old `auto_map`, which names the very same classes."""
    native = getattr(getattr(transformers, name, None), "config_class", None)
    return getattr(native, "model_type", None) == model_type


@offline()
def read_config(folder: Path, name: str) -> Any:
    if not (folder / "config.json").exists():
        raise AuditError(
            f"{name} has no config.json, and the weights do not say how many heads there are. Name the model "
            "that was fine-tuned with --base, such as --base google-bert/bert-base-uncased, or use --loader."
        )
    stated = read_json(folder / "config.json")
    model_type = stated.get("model_type", "")
    if model_type not in CONFIG_MAPPING or not all(_is_native(each, model_type) for each in own_classes(folder)):
        raise AuditError(
            f"{name} needs code of its own (model type {stated.get('model_type')!r}), and the auditor never "
            "runs code from a checkpoint. If you trust it, build the model yourself in a --loader."
        )
    if stated.get("quantization_config"):
        raise AuditError(f"{name} is quantised, and an audit needs gradients. Audit the float weights.")
    try:
        return AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        raise AuditError(f"{folder / 'config.json'} is not valid ({brief(error)}). Save it again.") from error


def has_tokenizer(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _TOKENIZER_FILES)


@offline()
def read_tokenizer(folder: Path, config: Any) -> Any:
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
    except Exception as error:
        _refuse_pointers(sorted(path for pattern in _DESCRIPTIONS for path in folder.glob(pattern)))
        if isinstance(error, ImportError):
            raise AuditError(f"The tokenizer in {folder} needs a package ({brief(error)}). Install it.") from error
        raise AuditError(
            f"Cannot load the tokenizer in {folder} ({brief(error)}). Name another with --base."
        ) from error
    if len(tokenizer) - len(set(tokenizer.all_special_ids)) < _FEWEST_ORDINARY_TOKENS:
        raise AuditError(
            f"The tokenizer in {folder} has only special tokens, so every word would be unknown. "
            "Name the model that was fine-tuned with --base."
        )
    return tokenizer
