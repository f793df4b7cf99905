"""Tells a model's files from the other things that training leaves behind."""

import json
import re
from pathlib import Path
from typing import Any

from auditor._models.files.names import is_part_of_folder

_WEIGHT_ENDINGS = (".pt", ".pth", ".bin", ".safetensors", ".ckpt", ".pth.tar")
_TRAINING_STATE = re.compile(
    r"(rank\d+-of-\d+-)?(optimizer|scheduler|scaler|rng_state|random_states|training_args)(_\d+)?\.(pt|pth|bin|pkl)"
)


def is_training_state(path: Path) -> bool:
    return bool(_TRAINING_STATE.fullmatch(path.name))


def is_weights(path: Path) -> bool:
    return path.name.lower().endswith(_WEIGHT_ENDINGS) and not is_training_state(path) and not path.is_dir()


def is_trainer_checkpoint(folder: Path) -> bool:
    return bool(re.fullmatch(r"checkpoint-\d+", folder.name)) and folder.is_dir()


def is_model_folder(folder: Path) -> bool:
    """Whether the folder as a whole is one Hugging Face model. One that was cut off in saving counts."""
    entries = list(folder.iterdir())
    weights = [entry.name for entry in entries if is_weights(entry)]
    described = "model_type" in stated(folder / "config.json") or (folder / "adapter_config.json").exists()
    if any(is_part_of_folder(name) for name in weights):
        return True
    if {"model.safetensors", "pytorch_model.bin"} & set(weights):
        return described or is_trainer_checkpoint(folder) or (len(weights) == 1 and (folder / "config.json").exists())
    if weights or any(is_trainer_checkpoint(entry) for entry in entries):
        return False
    return is_trainer_checkpoint(folder) or (described and not any(entry.is_dir() for entry in entries))


def own_files(folder: Path) -> list[Path]:
    """A model folder's weights and configs, without the logs that training goes on writing beside them."""
    return sorted(path for path in folder.iterdir() if is_weights(path) or path.match("*config*.json"))


def stated(path: Path) -> dict[str, Any]:
    """A JSON object; empty if there is none, since loading the model reports that."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
