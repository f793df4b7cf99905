"""`--loader FILE.py:FUNCTION`, and the loader that is offered for bare weights."""

import importlib.util
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from auditor._adapters.subject import Subject
from auditor._adapters.weight_files import StateDict, sha256_of
from auditor._adapters.wrapped import Wrapped
from auditor._errors import AuditError, brief


def load_with(loader: str, checkpoint: str) -> Subject:
    file_name, colon, function = loader.rpartition(":")
    if not colon or not function.isidentifier():
        raise AuditError(f"--loader takes FILE.py:FUNCTION, such as loader.py:load, not '{loader}'.")
    file = Path(file_name)
    if not file.is_file():
        raise AuditError(f"There is no loader file {file}. Check the path in --loader.")
    try:
        wrapped = _run(file.resolve(), function, checkpoint)
    except AuditError:
        raise
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file.resolve())
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise AuditError(f"The loader failed in {file}{where} ({brief(error)}). Fix it there.") from error
    if not isinstance(wrapped, Wrapped):
        raise AuditError(f"{loader} returned a {type(wrapped).__name__}. It must return auditor.wrap(net, ...).")
    subject = wrapped.subject(checkpoint)
    subject.provenance.facts["loader_sha256"] = sha256_of([file])
    if Path(checkpoint).is_file():
        subject.provenance.facts["sha256"] = sha256_of([Path(checkpoint)])
    return subject


def _run(file: Path, function: str, checkpoint: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"_auditor_loader_{file.stem}", file)
    if spec is None or spec.loader is None:
        raise AuditError(f"{file} is not a Python file. --loader takes FILE.py:FUNCTION.")
    module = importlib.util.module_from_spec(spec)
    _import_neighbours_from(file.parent)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    if not callable(getattr(module, function, None)):
        raise AuditError(f"{file} has no function '{function}'. Name the one that loads the model.")
    return getattr(module, function)(checkpoint)


_loader_folders: set[Path] = set()


def _import_neighbours_from(folder: Path) -> None:
    """The folder stays on the path, since a model may import lazily."""
    # An earlier loader's `model.py` must not stand in for this one's.
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if top != "auditor" and ((folder / f"{top}.py").exists() or (folder / top).is_dir()):
            source = Path(getattr(module, "__file__", None) or "")
            others = _loader_folders - {folder}
            if any(source == other / f"{top}.py" or other / top in source.parents for other in others):
                del sys.modules[name]
    _loader_folders.add(folder)
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()


def loader_template(content: Any, weights: StateDict) -> str:
    """A loader fitted to a checkpoint's keys and shapes."""
    nests = [key for key, value in content.items() if isinstance(value, Mapping) and len(value) == len(weights)]
    nest = next((f"[{key!r}]" for key in nests if all(isinstance(v, Tensor) for v in content[key].values())), "")
    first = next(iter(content[nests[0]] if nest else weights))
    prefix = next((start for start in ("module.", "_orig_mod.") if str(first).startswith(start)), "")
    matrices = {name.removeprefix(prefix): tensor for name, tensor in weights.items() if tensor.ndim >= 2}
    outputs = list(matrices.values())[-1].shape[0] if matrices else 2
    classes = max(2, outputs)
    labels = [f"class{number}" for number in range(classes)] if classes <= 6 else f"[...] # {classes} names"
    shapes = [f"    #   {name!r}: {list(tensor.shape)}" for name, tensor in matrices.items()]
    lines = [
        "import torch",
        "import auditor",
        "from my_code import MyModel, word_ids  # your class and its vocabulary",
        "",
        "def load(path):",
        "    # The checkpoint's matrices:",
        *shapes[:12],
        *([f"    #   and {len(shapes) - 12} more"] if len(shapes) > 12 else []),
        "    net = MyModel(...)",
        f'    weights = torch.load(path, map_location="cpu", weights_only=True){nest}',
        *([f"    weights = {{k.removeprefix({prefix!r}): v for k, v in weights.items()}}"] if prefix else []),
        "    net.load_state_dict(weights)",
        f"    labels = {labels}",
        "    vocab = lambda word: word_ids.get(word, 1)  # 1: the id of unknown words",
        "    return auditor.wrap(net, tokenizer=str.split, vocab=vocab, labels=labels)",
    ]
    return "\n".join(lines)
