"""The command line of `make reproduce`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from auditor._util.errors import AuditError, unknown_name
from auditor._util.progress import on_stderr

# Each module has SETS, MODELS, and `reproduce(options, folder, progress)`, which returns the text to print.
EXPERIMENTS = {
    "jain-wallace": "reproduce.jain_wallace.experiment",
    "wang-liu-zhao": "reproduce.wang_liu_zhao.experiment",
    "heo": "reproduce.heo.experiment",
    "faithful": "reproduce.faithful.experiment",
}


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
    add("--sets", metavar="A,B", help="only these data sets: sst2, agnews, babi1, snli, imdb, wikiqa, physionet2012")
    add("--models", metavar="A,B", help="only these models, by their names in the tables")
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
    add("--seeds", type=_positive, default=3, metavar="N", help="from --seed; default: 3. jain-wallace uses one")
    add("--device", default="auto", metavar="NAME")
    return parser


def _chosen(kind: str, wanted: str | None, known: Iterable[str]) -> set[str]:
    known = list(known)
    names = known if wanted is None else [name.strip() for name in wanted.split(",")]
    for name in names:
        if name not in known:
            raise unknown_name(kind, name, known)
    return set(names)


def _chosen_papers(options: Namespace) -> dict[str, tuple[ModuleType, Namespace]]:
    """Each with the options narrowed to its own data sets and models."""
    papers = {name: import_module(module) for name, module in EXPERIMENTS.items() if options.paper in (None, name)}
    sets = _chosen("data set", options.sets, (name for paper in papers.values() for name in paper.SETS))
    models = _chosen("model", options.models, (name for paper in papers.values() for name in paper.MODELS))
    chosen = {}
    for name, paper in papers.items():
        own = {"sets": [each for each in paper.SETS if each in sets]}
        own["models"] = [each for each in paper.MODELS if each in models]
        if all(own.values()):
            chosen[name] = paper, Namespace(**vars(options) | own)
    if not chosen:
        raise AuditError("None of those --models is trained on those --sets. Leave one of the two options out.")
    absent = [name for name, (_, own) in chosen.items() if not any((options.data / each).is_dir() for each in own.sets)]
    for name in absent if not options.sets and not options.models and len(absent) < len(chosen) else ():
        print(f"{name} is left out: {options.data} has no {' or '.join(chosen.pop(name)[1].sets)}.", file=sys.stderr)
    return chosen


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        if options.data is None or not options.data.is_dir():
            raise AuditError(
                f"There is no data folder{f' {options.data}' if options.data else ''}. "
                "Name it with `make reproduce DATA=folder`; docs/papers.md says what goes in it."
            )
        for name, (experiment, own) in _chosen_papers(options).items():
            with on_stderr() as progress:
                text = experiment.reproduce(own, options.out / name, progress)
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
