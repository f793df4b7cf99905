"""Options that several commands share."""

from typing import Annotated

import typer

_COLUMN = "a name, or a number from 1. Default: detected."
TextField = Annotated[str | None, typer.Option(metavar="COLUMN", help=f"The text: {_COLUMN}")]
PairField = Annotated[str | None, typer.Option(metavar="COLUMN", help=f"A second text: {_COLUMN}")]
LabelField = Annotated[str | None, typer.Option(metavar="COLUMN", help=f"The label: {_COLUMN}")]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda, cuda:1 or mps.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes everything that is random.")]

Out = Annotated[
    str | None, typer.Option(metavar="DIR", help="The folder for the report. Default: audit, which git ignores.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the summary as JSON, in place of the tables.")]
Require = Annotated[
    list[str] | None,
    typer.Option(
        metavar="METHOD",
        help="The explanation you ship; it decides the exit code. Repeatable. "
        "Default: attention, or all of --attributions.",
    ),
]
Methods = Annotated[
    str | None,
    typer.Option(
        metavar="A,B",
        help="Run only these and the required ones, such as attention, rollout, attention-gradient, gradient, "
        "gradient-norm, integrated-gradients, loo, shap. Some run only on request, such as keep-one, "
        "attention:L (a layer) and attention:L.H (a head).",
    ),
]
Checks = Annotated[
    str | None,
    typer.Option(
        metavar="A,B",
        help="Run only these and the gating ones, such as erasure, permutation, agreement, adversarial, position, "
        "plausibility, ranking, answers, calibration, abstention, stability, randomisation.",
    ),
]
Examples = Annotated[
    str, typer.Option(metavar="N|all|auto", help="The sample size. auto stops once the verdict is decided.")
]
Budget = Annotated[
    float | None,
    typer.Option(metavar="N", help="Recommend the best method that costs at most N plain predictions an input."),
]
Policy = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="What gates, and at which thresholds. Default: tool.auditor in pyproject.toml."),
]
Plugin = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE.py|NAME", help="Your own methods and checks, from a file or a package. Repeatable."),
]
Baseline = Annotated[
    str | None, typer.Option(metavar="DIR", help="The last release's report. A proven drop from it fails.")
]
NoText = Annotated[bool, typer.Option("--no-text", help="Keep the data's text out of every output.")]
Heads = Annotated[bool, typer.Option("--heads", help="Also audit every head of a transformer.")]
Samples = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="Monte Carlo samples; turns dropout on in an ordinary model. Default: 30 for a stochastic one.",
    ),
]
Html = Annotated[str | None, typer.Option(metavar="FILE", help="Also write the report as one HTML page.")]
Markdown = Annotated[str | None, typer.Option(metavar="FILE", help="Also write Markdown, for a pull request.")]
Junit = Annotated[str | None, typer.Option(metavar="FILE", help="Also write JUnit XML, for a CI server.")]
Card = Annotated[str | None, typer.Option(metavar="FILE", help="Also write a section for a model card, in Markdown.")]
Details = Annotated[bool, typer.Option("--details", help="Print every table, and not only one screen.")]
ShowText = Annotated[
    bool, typer.Option("--show-text", help="Print a witness's words even where the output is not a terminal.")
]
Loader = Annotated[
    str | None,
    typer.Option(metavar="FILE.py:FUNCTION", help="Your function that loads MODEL and returns auditor.wrap(...)."),
]
Base = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The config and tokenizer for bare weights or an adapter: a hub name or folder."),
]
Labels = Annotated[
    str | None, typer.Option(metavar="A,B|FILE", help="Class names, in the order of the model's outputs.")
]
Task = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="classes, multi-label, score, tokens, span or generation. Default: detected."),
]
Cutoff = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CLASS=P", help="CLASS is the prediction where its probability exceeds P, as you serve it. Repeatable."
    ),
]
OnlyClass = Annotated[str | None, typer.Option(metavar="CLASS", help="Audit only the records predicted as CLASS.")]
Explain = Annotated[
    str | None,
    typer.Option(
        metavar="first|second|both",
        help="Which text of a pair has the heatmap; the other is held fixed. Default: both, or as --attributions do.",
    ),
]
Top = Annotated[int | None, typer.Option(metavar="N", help="Audit only each question's N best-scored candidates.")]
Stride = Annotated[
    int | None,
    typer.Option(metavar="N", help="For answer spans: the tokens that a long context's windows share. Default: 128."),
]
SliceBy = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Also gate on each group of records with one value in COLUMN. Repeatable."),
]
Irrelevant = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="Also gate on words that must not matter: a line is a phrase, or a group such as he, she."
    ),
]
AnswerField = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The generated answer, as it was served. Default: the model answers now."),
]
Prompt = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Your Jinja template of a generator's prompt, with question and documents."),
]
MaxNewTokens = Annotated[
    int | None, typer.Option(metavar="N", help="The longest answer that the model may write. Default: 128 tokens.")
]
Units = Annotated[
    str | None,
    typer.Option(
        metavar="document|sentence|word", help="What a heatmap scores. Default: word; sentence for a generator."
    ),
]
MaxLength = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Cut inputs to N tokens, as you serve the model. Default: its limit, if it has one."
    ),
]
Hide = Annotated[
    str | None,
    typer.Option(
        metavar="delete|mask",
        help="How a word is hidden. Default: delete; mask for tags, answer spans and models that read positions.",
    ),
]
Precision = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="For shap's random rows, unless it is required: auto, float32, bfloat16 or int8. All else is float32.",
    ),
]
BatchTokens = Annotated[
    int | None, typer.Option(metavar="N", help="Tokens per forward pass. Default: fitted to memory.")
]
Attributions = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]FILE",
        help="Your own heatmaps, audited as the method NAME, or custom: a table of row, word, score, "
        "or of row, start, end, score. Repeatable.",
    ),
]
Fitted = Annotated[
    str | None, typer.Option(metavar="FILE", help="The heatmap that `auditor fit` wrote, as the method fitted.")
]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Stop sampling in time, and judge the last completed round.")
]
