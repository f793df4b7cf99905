"""The folder of `train --keep-epochs`, which holds the epochs of one run only."""

import re
from collections.abc import Sequence
from pathlib import Path

from auditor._results.destinations import check_file, is_same
from auditor._util.errors import AuditError

OPTION = "--keep-epochs"
_EPOCH_FILE = re.compile(r"epoch-(\d+)\.pt")


def epoch_file(folder: Path, epoch: int) -> Path:
    return folder / f"epoch-{epoch}.pt"


def check_epochs(folder: Path, epochs: int, output: Path, inputs: Sequence[Path]) -> None:
    target = output.resolve()
    if is_same(target, folder) or (is_same(target.parent, folder) and _EPOCH_FILE.fullmatch(target.name)):
        raise AuditError(f"{OPTION} needs the name {output} for itself. Give -o another file name.")
    check_file(epoch_file(folder, 1), "checkpoint", OPTION, inputs)
    for path, epoch in _present(folder).items():
        check_file(path, "checkpoint", OPTION, inputs)
        if not 1 <= epoch <= epochs:
            raise AuditError(
                f"{path} is from a longer run, and would pass for a part of this one. "
                f"Empty the folder, or name another with {OPTION}."
            )


def clear_epochs(folder: Path, epochs: int) -> None:
    """Removes the earlier run's epochs that this one is going to replace."""
    for path, epoch in _present(folder).items():
        if epoch <= epochs:
            check_file(path, "checkpoint", OPTION)
            path.unlink()


def _present(folder: Path) -> dict[Path, int]:
    found = sorted(folder.glob("epoch-*.pt"))
    return {path: int(match[1]) for path in found if (match := _EPOCH_FILE.fullmatch(path.name))}
