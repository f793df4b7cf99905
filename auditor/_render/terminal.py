"""The report for a terminal: 80 columns, and as clear without colour as with it."""

import shlex
import sys
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from auditor._render.interim import CONTROL, REGRESSION, WHOLE_DATA_CHECKS
from auditor._render import heads, terminal_model
from auditor._render.facts import audited_facts, limits
from auditor._render.findings import headline, method_verdicts
from auditor._render.plain_text import inert
from auditor._render.provenance import provenance
from auditor._render.rows import estimate, path_of, rule
from auditor._render.terms import in_terms_of
from auditor._render.wrapping import WIDTH, paragraph
from auditor._report.report import Report
from auditor._render.interim import Row, by_gain

_STYLES = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_OF_ANY_METHOD = ("erasure", "plausibility", "completeness", REGRESSION, *WHOLE_DATA_CHECKS)
_ATTENTION_TESTS = {
    ("permutation", "moved"): "shuffling acts like hiding",
    ("permutation", "tvd"): "change on shuffling",
    ("permutation", "uniform_tvd"): "change on flattening",
    ("agreement", "tau_gradient"): "ranks like gradients",
    ("agreement", "tau_loo"): "ranks like leave-one-out",
    ("agreement", "tau_gradient_loo"): "those two, for scale",
    ("adversarial", "jsd"): "other heatmap, same output",
}


def rendered(report: Report, saved_in: str | None = None) -> str:
    """With colour only if stdout is a terminal that wants it."""
    summary = report.summary.to_pylist()
    sections = (
        _headline(report, saved_in),
        _methods(report, summary),
        _attention(summary),
        terminal_model.position_lines(report),
        terminal_model.stability_lines(report),
        _regression(summary),
        heads.terminal_lines(report),
        _plausibility(summary),
        terminal_model.uncertainty_lines(report),
        _further_rules(summary),
        _audited(report, saved_in),
    )
    blocks = [Text("\n").join(lines) for section in sections if (lines := list(section))]
    console = Console()
    with console.capture() as captured:
        console.print(Text("\n\n").join(blocks), soft_wrap=True, end="")
    return captured.get()


def _headline(report: Report, saved_in: str | None) -> Iterator[Text]:
    said = headline(report)
    yield paragraph(said.answer, f"{said.verdict.upper()}: ", "", f"bold {_STYLES[said.verdict]}")
    for warning in said.warnings:
        yield paragraph(warning, "WARNING: ", style="yellow")
    yield Text()
    for reason in said.reasons:
        yield paragraph(reason)
    yield Text()
    yield paragraph(said.passed)
    if said.next_step and said.command:
        yield paragraph(said.next_step)
        elsewhere = saved_in and saved_in != "audit" and report.run["used"]["from_files"]
        out = [shlex.join(["--out", str(saved_in)])] if elsewhere else []
        yield Text(inert(_continued([*said.command[:-1], *out, said.command[-1]])), "bold")


def _continued(pieces: list[str]) -> str:
    """A command broken with backslashes, so that it fits and can still be pasted."""
    lines = [" "]
    for piece in pieces:
        if len(lines[-1]) + len(piece) + 3 > WIDTH:
            lines.append("   ")
        lines[-1] += f" {piece}"
    return " \\\n".join(lines)


def _methods(report: Report, summary: list[Row]) -> Iterator[Text]:
    erasure = {(row["method"], row["measure"]): row for row in summary if row["check"] == "erasure"}
    if not any(row["n"] for row in erasure.values()):
        return
    verdicts, required = method_verdicts(report), report.run["policy"]["require"]
    hiding, keeping = (erasure[CONTROL, name]["threshold"] for name in ("win_hiding", "win_keeping"))
    needs = f"{hiding:.2f}" if hiding == keeping else f"{hiding:.2f} and {keeping:.2f}"
    yield Text(in_terms_of(report, "Do the highlighted words matter more than random ones?"), "bold")
    yield Text(f"  {'method':<21}{'wins on hiding':<17}{'wins on keeping':<17}{'gain':>5}{'n':>5} verdict", "dim")
    for method in [*by_gain(summary), CONTROL]:
        hidden, kept, gain = (erasure[method, name] for name in ("win_hiding", "win_keeping", "gain"))
        line = Text(f"{'*' if method in required else ' '} {method:<21}{estimate(hidden):<17}{estimate(kept):<17}")
        line.append(f"{gain['value']:5.2f}{hidden['n']:5} ")
        verdict = "(control)" if method == CONTROL and method not in required else verdicts[method]
        yield line.append(verdict, _STYLES.get(verdict, ""))
    for (method, measure), row in erasure.items():
        if measure == "gain" and row["value"] is None:
            yield paragraph(f"skipped: {row['reason']}", f"{'*' if method in required else ' '} {method:<21}")
    checks = report.run["policy"]["checks"]
    key = f"A pass needs each whole interval at {needs} or more; chance" if "erasure" in checks else "Chance"
    also = " Attention must also pass `moved`." if "permutation" in checks else ""
    yield paragraph(f"* required. {key} is 0.50. n counts the examples that react to erasure.{also}", "  ", style="dim")


def _attention(summary: list[Row]) -> Iterator[Text]:
    rows = [row for row in summary if row["check"] not in _OF_ANY_METHOD and row["verdict"] != "skipped"]
    rows = [row for row in rows if (row["check"], row["measure"]) in _ATTENTION_TESTS or row["threshold"] is not None]
    searched = any(row["measure"] == "searched" and row["value"] for row in summary)
    for number, method in enumerate(dict.fromkeys(row["method"] for row in rows)):
        if number == 0:
            yield Text("Do the attention weights drive the prediction?", "bold")
        yield Text(f"  {method:<44}{'mean':<17}{'n':>4} verdict" if number == 0 else f"  {method}", "dim")
        for row in rows:
            if row["method"] == method:
                meaning = _ATTENTION_TESTS.get((row["check"], row["measure"]), row["check"])
                name = f"{meaning} ({row['measure']})"
                line = Text(f"{'*' if row['required'] else ' '}  {name:<42}")
                small = row["measure"].endswith("tvd")
                figure = estimate(row | {"low": None}, 3) if small else estimate(row)
                line.append(f"{figure if figure.startswith('-0') else ' ' + figure:<18}{row['n']:4}")
                yield (line if row["verdict"] == "info" else line.append(f" {row['verdict']}", _STYLES[row["verdict"]]))
    if any(row["measure"] == "jsd" for row in rows):
        bound = " It comes from a search, so the true value may be higher." if searched else ""
        yield paragraph(
            f"jsd runs from 0 (no other heatmap will do) to 0.69 (an opposite one will).{bound}",
            "  ",
            style="dim",
        )


def _regression(summary: list[Row]) -> Iterator[Text]:
    measured = [row for row in summary if row["check"] == REGRESSION and row["n"]]
    if rows := [row for row in measured if row["required"] or row["verdict"] == "fail"] or measured:
        yield Text("Is it worse than the baseline, on the same examples?", "bold")
        yield Text(f"  {'method':<21}{'change in win rate':<39}{'n':>5} verdict", "dim")
        for row in rows:
            line = Text(f"{'*' if row['required'] else ' '} {row['method']:<21}{estimate(row):<39}{row['n']:5} ")
            yield line.append(row["verdict"], _STYLES[row["verdict"]])
        yield Text(f"  It fails only if the whole interval is below {rows[0]['threshold']:.2f}.", "dim")


def _further_rules(summary: list[Row]) -> Iterator[Text]:
    """What the policy gates on that the tables above give no verdict for."""
    rows = [row for row in summary if row["required"] and row["n"] and row["check"] in _OF_ANY_METHOD]
    rows = [row for row in rows if row["measure"] not in ("win_hiding", "win_keeping", "win_rate_change")]
    if rows:
        yield Text("Does it meet the policy's further thresholds?", "bold")
    for row in rows:
        yield paragraph(f"{row['method']}: {path_of(row)} is {estimate(row)}; {rule(row)}: {row['verdict']}", "* ")


def _plausibility(summary: list[Row]) -> Iterator[Text]:
    rows = {(row["method"], row["measure"]): row for row in summary if row["check"] == "plausibility" and row["n"]}
    if rows:
        yield Text("Do they match the rationales? (Plausibility, not faithfulness)", "bold")
        yield Text(f"  {'method':<21}{'auprc':<17}{'token_f1':<17}{'n':>5}", "dim")
    for method in dict.fromkeys(method for method, _ in rows):
        area, f1 = rows[method, "auprc"], rows[method, "token_f1"]
        yield Text(f"  {method:<21}{estimate(area):<17}{estimate(f1):<17}{area['n']:5}")


def _audited(report: Report, saved_in: str | None) -> Iterator[Text]:
    place = [("Report", saved_in)] if saved_in else []
    for label, fact in [*audited_facts(report), *provenance(report, short=True), *place]:
        yield paragraph(fact, f"{label:<11}")
    for note in limits(report, private=sys.stdout is not None and sys.stdout.isatty()):
        yield paragraph(note, f"{'Note':<11}", style="dim")
