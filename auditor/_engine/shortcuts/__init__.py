"""`auditor shortcuts`: finds the words that a classifier relies on, and confirms each on other texts."""

import os
from contextlib import chdir
from pathlib import Path
from typing import Any

from auditor._config.policy_file import PolicyFile
from auditor._config.settings import Settings
from auditor._data import Data
from auditor._engine.shortcuts.expected import Expected
from auditor._engine.shortcuts.search import search
from auditor._report.shortcuts import Shortcuts, check_destination
from auditor._results.destinations import inputs_of
from auditor._util.access import access_to, data_files
from auditor._util.errors import unknown_name
from auditor._util.progress import Progress

OPTIONS = (
    *("examples", "text_field", "pair_field", "label_field", "loader", "base", "labels", "task", "cutoff"),
    *("only_class", "policy", "max_length", "batch_tokens", "device", "seed"),
)


def shortcuts(
    model: Any,
    data: Data,
    *,
    train: Data | None = None,
    expected: Expected = None,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Shortcuts:
    """Finds the words, phrases and pairs of words that override the rest of a text.

    model, data: as for `audit`. The model must give each text one class.
    train: the training data, as a further source of candidates.
    expected: words that should matter, as a file or a list of strings. They are marked, and listed last.
    out: a folder to save shortcuts.parquet in. By default nothing is written.
    options: those of `auditor shortcuts`, such as `cutoff={"spam": 0.2}` or `examples=2000`.

    Raises `AuditError` on bad input.
    """
    if unknown := options.keys() - set(OPTIONS):
        raise unknown_name("option", min(unknown), OPTIONS)
    inputs = inputs_of(options | {"model": model, "data": data, "train": train, "expected": expected})
    if out is not None:
        check_destination(out, inputs)
    found = find_shortcuts(model, data, train, expected, Settings.of(options), inputs, Progress())
    if out is not None:
        found.save(out)
    return found


def find_shortcuts(
    model: Any,
    data: Data,
    train: Data | None,
    expected: Expected,
    settings: Settings,
    inputs: list[Path],
    progress: Progress,
) -> Shortcuts:
    if policy_file := PolicyFile.for_audit(settings):
        settings = policy_file.with_cutoff(settings)
    access = access_to(data_files(data)) | (frozenset() if train is None else access_to(data_files(train)))
    read = tuple(path.absolute() for path in inputs)
    with chdir(Path.cwd()):  # a loader may move elsewhere, and the outputs must go where they were checked
        return Shortcuts(**vars(search(model, data, train, expected, settings, progress)), _access=access, _inputs=read)
