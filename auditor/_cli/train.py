"""`auditor train`."""

from pathlib import Path
from typing import Annotated

import typer

from auditor._cli import options
from auditor._cli.exits import printing
from auditor._errors import AuditError
from auditor._render.plain_text import inert


def train(
    data: Annotated[str, typer.Argument(metavar="DATA", help="Labelled texts to train on.")],
    arch: Annotated[str, typer.Option(metavar="NAME", help="bilstm, cnn or average.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The checkpoint to write.")],
    dev: Annotated[
        str | None, typer.Option(metavar="DATA", help="Chooses the best epoch. Default: a tenth of DATA.")
    ] = None,
    epochs: Annotated[int, typer.Option(metavar="N", min=1, help="Passes over the data.")] = 5,
    embedding_size: Annotated[int, typer.Option(metavar="N", min=1, help="Numbers per word.")] = 300,
    hidden_size: Annotated[
        int, typer.Option(metavar="N", min=4, help="The encoder's width; each way in a BiLSTM.")
    ] = 128,
    max_length: Annotated[int, typer.Option(metavar="N", min=2, help="Cut texts to N words.")] = 1024,
    text_field: options.TextField = None,
    label_field: options.LabelField = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
) -> None:
    """Train a small attention classifier to audit."""
    if output.is_dir() or output.resolve() in {Path(name).resolve() for name in (data, dev) if name}:
        raise AuditError(f"{output} is a folder or the data itself. Give -o a file name, such as model.pt.")

    from auditor._data import Fields
    from auditor._nets.pooled import PooledSettings
    from auditor._progress import on_stderr
    from auditor._training import pooled

    recipe = pooled.Recipe(
        arch, PooledSettings(embedding_size, hidden_size), epochs, max_length, seed=seed, device=device
    )
    with on_stderr() as progress:
        checkpoint = pooled.train(data, dev, Fields(text_field, None, label_field), recipe, progress)
    checkpoint.save(output)
    facts = checkpoint.training
    with printing():
        print(inert(f"Saved {output}: {arch}, epoch {facts['best_epoch']}, dev accuracy {facts['dev_accuracy']:.3f}."))
