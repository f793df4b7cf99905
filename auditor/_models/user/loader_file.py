"""`--loader FILE.py:FUNCTION`, and the loader that is offered for bare weights."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor

from auditor._models.data_shape import DataShape
from auditor._models.files.weights import StateDict, sha256_of
from auditor._models.user.importing import code_sha256, imported, place_in, running
from auditor._models.user.loader_sources import BrokenLoader, parse_loader
from auditor._models.user.predicting import WrappedPredict
from auditor._models.user.series import WrappedSeries
from auditor._models.user.wrapped import Wrapped
from auditor._util.errors import AuditError, brief

AnyWrapped = Wrapped | WrappedPredict | WrappedSeries


def load_with(loader: str, checkpoint: str) -> tuple[AnyWrapped, dict[str, str]]:
    """With the hashes of the loader's code, and of the checkpoint if it is a file."""
    file, function = parse_loader(loader)
    with running(file.resolve()):
        with _blamed_on(file, BrokenLoader):
            load = getattr(imported(file.resolve()), function, None)
        if not callable(load):
            raise BrokenLoader(f"{file} has no function '{function}'. Name the one that loads the model.")
        with _blamed_on(file, AuditError):
            wrapped = load(checkpoint)
    if not isinstance(wrapped, AnyWrapped):
        raise AuditError(
            f"{loader} returned a {type(wrapped).__name__}. It must return auditor.wrap(net, ...), "
            "auditor.wrap_predict(predict, ...) or auditor.wrap_series(net, ...)."
        )
    own = {"sha256": sha256_of([Path(checkpoint)])} if Path(checkpoint).is_file() else {}
    return wrapped, {"loader_sha256": code_sha256(file.resolve()), **own}


@contextmanager
def _blamed_on(file: Path, kind: type[AuditError]) -> Iterator[None]:
    try:
        yield
    except AuditError:
        raise
    except (Exception, SystemExit) as error:
        raise kind(f"The loader failed in {place_in(file, error)} ({brief(error)}). Fix it there.") from error


def loader_template(content: Any, weights: StateDict, shape: DataShape) -> str:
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
    if shape.is_series:
        imports = "from my_code import MyModel, VARIABLES, MEAN, STD  # your class, and its inputs in training"
        wrapping = [
            "    labels = None  # or the class names, in the order of the outputs",
            "    return auditor.wrap_series(net, labels, variables=VARIABLES, mean=MEAN, std=STD)",
        ]
    else:
        imports = "from my_code import MyModel, word_ids  # your class and its vocabulary"
        wrapping = [
            f"    labels = {labels}",
            "    vocab = lambda word: word_ids.get(word, 1)  # 1: the id of unknown words",
            "    return auditor.wrap(net, tokenizer=str.split, vocab=vocab, labels=labels)",
        ]
    lines = [
        "import torch",
        "import auditor",
        imports,
        "",
        "def load(path):",
        "    # The checkpoint's matrices:",
        *shapes[:12],
        *([f"    #   and {len(shapes) - 12} more"] if len(shapes) > 12 else []),
        "    net = MyModel(...)",
        f'    weights = torch.load(path, map_location="cpu", weights_only=True){nest}',
        *([f"    weights = {{k.removeprefix({prefix!r}): v for k, v in weights.items()}}"] if prefix else []),
        "    net.load_state_dict(weights)",
        *wrapping,
    ]
    return "\n".join(lines)
