"""What the name given for a model says about it, before anything is loaded. No torch."""

import re
from pathlib import Path

_FILE_ENDINGS = (".pt", ".pth", ".bin", ".safetensors", ".ckpt", ".pkl", ".tar", ".pt2", ".jsonl", ".json")
_PARTS = ("config.json", "adapter_config.json", "adapter_model.safetensors", "adapter_model.bin")


def is_hub_name(name: str) -> bool:
    name, revision = without_revision(name)
    owner, slash, _ = name.partition("/")
    local = name.lower().endswith(_FILE_ENDINGS) or (bool(slash) and Path(owner).is_dir())
    is_revision = revision is None or bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", revision))
    local = local or (revision or "").lower().endswith(_FILE_ENDINGS)
    return not local and is_revision and bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name))


def without_revision(name: str) -> tuple[str, str | None]:
    """`org/name@revision` pins a branch, a tag or a commit."""
    repository, at, revision = name.partition("@")
    return repository, revision if at else None


def is_part_of_folder(file_name: str) -> bool:
    """Whether such a file is one part of a model that is a folder."""
    return file_name in _PARTS or bool(re.fullmatch(r".+-\d+-of-\d+\.\w+|.+\.index\.json", file_name))
