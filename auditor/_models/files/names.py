"""What the name given for a model says about it, before anything is loaded. No torch."""

import re
from pathlib import Path

_FILE_ENDINGS = (".pt", ".pth", ".bin", ".safetensors", ".ckpt", ".pkl", ".tar", ".pt2", ".jsonl", ".json")
_PARTS = ("config.json", "adapter_config.json", "adapter_model.safetensors", "adapter_model.bin")


def is_hub_name(name: str) -> bool:
    owner, slash, _ = name.partition("/")
    local = name.lower().endswith(_FILE_ENDINGS) or (bool(slash) and Path(owner).is_dir())
    return not local and bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name))


def is_part_of_folder(file_name: str) -> bool:
    """Whether such a file is one part of a model that is a folder."""
    return file_name in _PARTS or bool(re.fullmatch(r".+-\d+-of-\d+\.\w+|.+\.index\.json", file_name))
