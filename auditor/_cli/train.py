"""`auditor train`."""

import os
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from auditor._cli import options
from auditor._cli.exits import printing
from auditor._errors import AuditError
from auditor._render.plain_text import inert

if TYPE_CHECKING:
    from auditor._nets.checkpoint import Checkpoint
    from auditor._training.pretrained import VectorSource

_EPOCH_FILE = re.compile(r"epoch-(\d+)\.pt")


def train(
    data: Annotated[str, typer.Argument(metavar="DATA", help="Labelled texts, pairs of texts or time series.")],
    arch: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="Text classifiers: bilstm, cnn, average. Answer rankers: gru, oarnn, iarnn-word, iarnn-context, "
            "iarnn-gate. Time series: retain, retain-stochastic, ua-independent, ua, ua-plus.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The checkpoint to write.")],
    dev: Annotated[
        str | None, typer.Option(metavar="DATA", help="Chooses the best epoch. Default: a tenth of DATA.")
    ] = None,
    attention: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a text classifier: additive (the default), dot or uniform.")
    ] = None,
    similarity: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a ranker: cosine (the default) or gesd.")
    ] = None,
    occam: Annotated[
        bool, typer.Option("--occam", help="For iarnn-word and iarnn-context: penalise the total attention.")
    ] = False,
    one_direction: Annotated[
        bool, typer.Option("--one-direction", help="For a ranker: read from left to right only.")
    ] = False,
    no_mc_dropout: Annotated[
        bool, typer.Option("--no-mc-dropout", help="For a stochastic time series model: predict with dropout off.")
    ] = False,
    embeddings: Annotated[
        str | None,
        typer.Option(metavar="SOURCE", help="Start from a GloVe or fastText text file, or a Hugging Face model."),
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Passes over the data. Default: the architecture's own.")
    ] = None,
    keep_epochs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save each epoch, as epoch-1.pt, epoch-2.pt, ...")
    ] = None,
    embedding_size: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Numbers per word or step. Default: the architecture's own."),
    ] = None,
    hidden_size: Annotated[
        int | None,
        typer.Option(metavar="N", min=4, help="The encoder's width, each way. Default: the architecture's own."),
    ] = None,
    max_length: Annotated[int, typer.Option(metavar="N", min=2, help="Cut inputs to N words or steps.")] = 1024,
    text_field: options.TextField = None,
    pair_field: options.PairField = None,
    label_field: options.LabelField = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
) -> None:
    """Train a small attention model to audit."""
    if output.is_dir() or output.resolve() in {Path(name).resolve() for name in (data, dev, embeddings) if name}:
        raise AuditError(f"{output} is a folder or the data itself. Give -o a file name, such as model.pt.")
    _check_folder(output.parent, "-o")

    from auditor._data import Fields
    from auditor._progress import on_stderr
    from auditor._training import families

    choices: dict[str, object] = {
        "attention": attention,
        "similarity": similarity,
        "embeddings": embeddings,
        "pair_field": pair_field,
    }
    choices |= {"occam": occam or None, "one_direction": one_direction or None, "no_mc_dropout": no_mc_dropout or None}
    sizes = {"embedding_size": embedding_size, "hidden_size": hidden_size, "epochs": epochs, "max_length": max_length}
    recipe = families.recipe_for(arch, choices | sizes | {"seed": seed, "device": device})
    if keep_epochs:
        _check_series(keep_epochs, recipe.epochs, output)

    def keep(epoch: int, checkpoint: "Checkpoint") -> None:
        if keep_epochs:
            checkpoint.save(keep_epochs / f"epoch-{epoch}.pt")

    vectors = None if embeddings is None else vector_source(embeddings)
    with on_stderr() as progress:
        fields = Fields(text_field, pair_field, label_field)
        checkpoint = families.train(data, dev, fields, recipe, progress, vectors, keep)
    checkpoint.save(output)
    result, *remarks = families.in_words(checkpoint)
    with printing():
        print(inert(f"Saved {output}: {arch}, epoch {checkpoint.training['best_epoch']}, dev {result}."))
        for remark in remarks:
            print(remark)
        if keep_epochs:
            print(inert(f"Every epoch is in {keep_epochs}. Compare them with `auditor batch`."))


def vector_source(name: str) -> "VectorSource":
    from auditor._adapters.loading import is_hub_name
    from auditor._training.pretrained import VectorSource
    from auditor._training.vector_file import read_vectors

    path = Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return VectorSource(name, partial(read_vectors, path))
    looks_like_a_file = path.suffix.lower() in (".txt", ".vec", ".gz", ".zip")
    if not name or (not path.is_dir() and (looks_like_a_file or not is_hub_name(name))):
        raise AuditError(f"There is no file or folder '{name}' for --embeddings. Check the path.")

    from auditor._adapters.input_embeddings import model_vectors  # imports transformers, which is slow

    return VectorSource(name, partial(model_vectors, name))


def _check_folder(folder: Path, option: str) -> None:
    """Refuses now what would fail only after the training."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if os.path.exists(path))  # noqa: PTH110
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise AuditError(f"{nearest} is not a folder that can be written to. Give {option} another place.")


def _check_series(folder: Path, epochs: int, output: Path) -> None:
    _check_folder(folder, "--keep-epochs")
    target = output.resolve()
    if target == folder.resolve() or (target.parent == folder.resolve() and _EPOCH_FILE.fullmatch(target.name)):
        raise AuditError(f"--keep-epochs needs the name {output} for itself. Give -o another file name.")
    for path in sorted(folder.glob("epoch-*.pt")):
        if (match := _EPOCH_FILE.fullmatch(path.name)) and not 1 <= int(match[1]) <= epochs:
            raise AuditError(
                f"{path} is from a longer run, and would pass for a part of this one. "
                "Empty the folder, or name another with --keep-epochs."
            )
