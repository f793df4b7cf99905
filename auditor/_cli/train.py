"""`auditor train`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from auditor._cli import options
from auditor._cli.epochs import OPTION, check_epochs, clear_epochs, epoch_file
from auditor._cli.exits import printing
from auditor._render.plain_text import inert
from auditor._results.destinations import check_file, inputs_of
from auditor._util.access import access_to, data_files
from auditor._util.errors import AuditError
from auditor._util.paths import path_of

if TYPE_CHECKING:
    from auditor._nets.checkpoint import Checkpoint
    from auditor._training.pretrained import VectorSource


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
    faithful: Annotated[
        bool, typer.Option("--faithful", help="For a text classifier: train the attention to pass the audit.")
    ] = False,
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
    inputs = inputs_of(locals())
    output, keep_epochs = path_of(output), keep_epochs and path_of(keep_epochs)
    check_file(output, "checkpoint", "-o", inputs)
    access = access_to(data_files(data)) | access_to(data_files(dev or data))  # the vocabulary is the data's words

    from auditor._data import Fields
    from auditor._training import families
    from auditor._util.progress import on_stderr

    choices: dict[str, object] = {
        "attention": attention,
        "faithful": faithful or None,
        "similarity": similarity,
        "embeddings": embeddings,
        "pair_field": pair_field,
    }
    choices |= {"occam": occam or None, "one_direction": one_direction or None, "no_mc_dropout": no_mc_dropout or None}
    sizes = {"embedding_size": embedding_size, "hidden_size": hidden_size, "epochs": epochs, "max_length": max_length}
    recipe = families.recipe_for(arch, choices | sizes | {"seed": seed, "device": device})
    if keep_epochs:
        check_epochs(keep_epochs, recipe.epochs, output, inputs)

    def save(checkpoint: "Checkpoint", path: Path, option: str) -> None:
        check_file(path, "checkpoint", option)  # again, since the training may have taken hours
        checkpoint.save(path, access)

    def keep(epoch: int, checkpoint: "Checkpoint") -> None:
        if keep_epochs:
            if epoch == 1:
                clear_epochs(keep_epochs, recipe.epochs)
            save(checkpoint, epoch_file(keep_epochs, epoch), OPTION)

    vectors = None if embeddings is None else vector_source(embeddings)
    with on_stderr() as progress:
        fields = Fields(text_field, pair_field, label_field)
        checkpoint = families.train(data, dev, fields, recipe, progress, vectors, keep)
    save(checkpoint, output, "-o")
    result, *remarks = families.in_words(checkpoint)
    with printing():
        print(inert(f"Saved {output}: {arch}, epoch {checkpoint.training['best_epoch']}, dev {result}."))
        for remark in remarks:
            print(remark)
        if keep_epochs:
            print(inert(f"Every epoch is in {keep_epochs}. Compare them with `auditor batch`."))


def vector_source(name: str) -> "VectorSource":
    from auditor._models.loading import is_hub_name
    from auditor._training.pretrained import VectorSource
    from auditor._training.vector_file import read_vectors

    path = Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return VectorSource(name, partial(read_vectors, path))
    looks_like_a_file = path.suffix.lower() in (".txt", ".vec", ".gz", ".zip")
    if not name or (not path.is_dir() and (looks_like_a_file or not is_hub_name(name))):
        raise AuditError(f"There is no file or folder '{name}' for --embeddings. Check the path.")

    from auditor._models.huggingface.input_embeddings import model_vectors  # imports transformers, which is slow

    return VectorSource(name, partial(model_vectors, name))
