"""Our figures beside the published ones."""

from collections.abc import Sequence
from typing import Any

from reproduce.jain_wallace.paper import CONTROL, PUBLISHED
from reproduce.jain_wallace.runs import Result
from reproduce.tables import joined, summary_row, table

LARGER_DIFFERENCE = 0.08


def tables(results: Sequence[Result]) -> str:
    audited = [result for result in results if result.report]
    return joined([_agreement(audited), _edits(audited), _control(results), _plausibility(audited)])


def _agreement(results: Sequence[Result]) -> str:
    rows = []
    for result in results:
        accuracy, *taus = PUBLISHED[result.name][result.model]
        cells = [_beside(f"{result.accuracy:.2f}", result.accuracy, accuracy)]
        for measure, published in zip(("tau_gradient", "tau_loo"), taus, strict=True):
            row = _row(result, "agreement", measure)
            cells.append(_beside(_estimate(row), row.get("value"), published))
        rows.append([result.name, result.model, *cells])
    caption = (
        "Agreement of attention with gradients and leave-one-out. In brackets: Jain and Wallace's figure.\n"
        f"± covers the 95% interval over the audited examples. * marks a difference of more than {LARGER_DIFFERENCE}."
    )
    return table(caption, ["data", "encoder", "accuracy", "tau_gradient", "tau_loo"], rows)


def _edits(results: Sequence[Result]) -> str:
    rows = []
    for result in results:
        report, jsd = result.report_of("permutation"), _number(_value(result, "adversarial", "jsd"))
        rows.append(
            [
                result.name,
                result.model,
                str(report.run["sample"]["audited"]),
                _number(_value(result, "permutation", "tvd")),
                f">= {jsd}" if _value(result, "adversarial", "searched") else jsd,
                _number(_value(result, "permutation", "moved")),
                report.verdict,
            ]
        )
    caption = (
        "Shuffled and adversarial attention, and the auditor's verdict on the attention.\n"
        ">= marks a lower bound, from a search."
    )
    return table(caption, ["data", "encoder", "examples", "tvd", "jsd", "moved", "verdict"], rows)


def _control(results: Sequence[Result]) -> str:
    learned = {result.name: result.accuracy for result in results if result.model == "bilstm"}
    rows = [
        [result.name, str(result.test_records), _number(learned.get(result.name), 3), _number(result.accuracy, 3)]
        for result in results
        if result.model == CONTROL
    ]
    caption = "The BiLSTM's test accuracy with learned attention, and trained with equal weights on all words."
    return table(caption, ["data", "test records", "learned", "uniform"], rows)


def _plausibility(results: Sequence[Result]) -> str:
    rows = [
        [
            result.name,
            result.model,
            *(_estimate(_row(result, "plausibility", "auprc", m)) for m in ("attention", "random")),
        ]
        for result in results
        if _value(result, "plausibility", "auprc") is not None
    ]
    caption = "Plausibility, which is not faithfulness: auprc against the rationales in the data."
    return table(caption, ["data", "encoder", "attention", "random"], rows)


def _row(result: Result, check: str, measure: str, method: str = "attention") -> dict[str, Any]:
    return summary_row(result.report_of(check), check, measure, method)


def _value(result: Result, check: str, measure: str) -> float | None:
    return _row(result, check, measure).get("value")


def _number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _estimate(row: dict[str, Any]) -> str:
    if None in (value := row.get("value"), row.get("low"), row.get("high")):
        return _number(value)
    return f"{value:.2f} ±{max(value - row['low'], row['high'] - value):.2f}"


def _beside(ours: str, value: float | None, published: float) -> str:
    differs = value is not None and abs(value - published) > LARGER_DIFFERENCE
    return f"{ours} ({published:.2f}){' *' if differs else ''}"
