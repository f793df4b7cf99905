"""The command line of `make reproduce`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from auditor._errors import AuditError
from auditor._progress import on_stderr

# Each module has `reproduce(options, folder, progress)`, which returns the text to print.
EXPERIMENTS = {"jain-wallace": "reproduce.jain_wallace.experiment"}


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="python -m reproduce",
        description="Trains and audits the papers' models, and prints our figures beside theirs. "
        "The same command resumes a run that was stopped.",
    )
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="holds SET/train.jsonl, dev.jsonl and test.jsonl, plain or .gz")
    add("--out", type=Path, default=Path("runs/reproduce"), metavar="DIR", help="default: %(default)s")
    add("--paper", choices=EXPERIMENTS, help="default: all")
    add("--sets", metavar="A,B", help="only these data sets: sst2, agnews, babi1, snli, imdb")
    add("--models", metavar="A,B", help="only these models: bilstm, cnn, average, uniform")
    add(
        "--embeddings",
        default="google-bert/bert-base-uncased",
        metavar="SOURCE",
        help="as for `auditor train`, or none; default: %(default)s",
    )
    add("--epochs", type=_positive, metavar="N", help="default: each data set's own")
    add("--examples", type=_positive, metavar="N", help="how many to audit; default: each data set's own")
    add("--max-length", type=_positive, metavar="N", help="cut texts to N words; default: each data set's own")
    add("--seed", type=int, default=0, metavar="N")
    add("--device", default="auto", metavar="NAME")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        if options.data is None or not options.data.is_dir():
            raise AuditError(
                f"There is no data folder{f' {options.data}' if options.data else ''}. "
                "Name it with `make reproduce DATA=folder`; docs/validation.md says what goes in it."
            )
        for name in [options.paper] if options.paper else EXPERIMENTS:
            with on_stderr() as progress:
                text = import_module(EXPERIMENTS[name]).reproduce(options, options.out / name, progress)
            print(text, end="")
    except AuditError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to resume.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
