"""`--loader FILE.py:FUNCTION`, and the loader that is offered for bare weights."""

import importlib.util
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor

from auditor._models.files.weights import StateDict, sha256_of
from auditor._models.loaded import LoadedModel
from auditor._models.user.loader_sources import BrokenLoader, local_modules, local_sources, parse_loader
from auditor._models.user.wrapped import Wrapped
from auditor._util.errors import AuditError, brief

_MODULE_PREFIX = "_auditor_loader_"


def load_with(loader: str, checkpoint: str) -> LoadedModel:
    file, function = parse_loader(loader)
    _import_neighbours_from(file.resolve().parent)
    _forget_edited_modules()
    # Only those still imported: another checkpoint's imports are no part of this one's hash.
    noted = _imports.get(file.resolve(), {})
    _imports[file.resolve()] = {name: source for name, source in noted.items() if name in sys.modules}
    before = local_modules()
    try:
        with _blamed_on(file, BrokenLoader):
            load = _function_in(file.resolve(), function)
        with _blamed_on(file, AuditError):
            wrapped = load(checkpoint)
    finally:
        _note_imports(file.resolve(), {name: source for name, source in local_modules().items() if name not in before})
    if not isinstance(wrapped, Wrapped):
        raise AuditError(f"{loader} returned a {type(wrapped).__name__}. It must return auditor.wrap(net, ...).")
    loaded = wrapped.loaded(checkpoint)
    loaded.provenance.facts["loader_sha256"] = _code_sha256(file.resolve())
    if Path(checkpoint).is_file():
        loaded.provenance.facts["sha256"] = sha256_of([Path(checkpoint)])
    return loaded


@contextmanager
def _blamed_on(file: Path, kind: type[AuditError]) -> Iterator[None]:
    # Cached bytecode hides an edit that keeps a file's size and second, and the hash would describe other code.
    cached, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    except AuditError:
        raise
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file.resolve())
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise kind(f"The loader failed in {file}{where} ({brief(error)}). Fix it there.") from error
    finally:
        sys.dont_write_bytecode = cached


def _function_in(file: Path, function: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"{_MODULE_PREFIX}{file.stem}", file)
    if spec is None or spec.loader is None:
        raise BrokenLoader(f"{file} is not a Python file. --loader takes FILE.py:FUNCTION.")
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    if not callable(getattr(module, function, None)):
        raise BrokenLoader(f"{file} has no function '{function}'. Name the one that loads the model.")
    return getattr(module, function)


# For each loader that has run here: the user's modules that it brought in, with their files and hashes then.
_imports: dict[Path, dict[str, tuple[Path, str]]] = {}


def _note_imports(file: Path, modules: Mapping[str, Path]) -> None:
    own = {name: source for name, source in modules.items() if not name.startswith(_MODULE_PREFIX)}
    _imports.setdefault(file, {}).update({name: (source, sha256_of([source])) for name, source in own.items()})


def _forget_edited_modules() -> None:
    """In a notebook, the model's code may have changed since the last audit."""
    for file, modules in list(_imports.items()):
        if any(not source.is_file() or sha256_of([source]) != sha256 for source, sha256 in modules.values()):
            for name in _imports.pop(file):
                sys.modules.pop(name, None)


def _code_sha256(file: Path) -> str:
    """Of the loader and its local imports. Worked out after it ran, since it may have added to the path."""
    folders = [Path(entry).resolve() for entry in sys.path]
    ran = [source.resolve() for source, _ in _imports[file].values()]
    return sha256_of([file, *(source for source in local_sources([file, *ran], folders) if source != file)])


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
