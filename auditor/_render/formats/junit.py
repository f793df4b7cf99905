"""The report for a CI server: one test case for each row that gates, so it is green only if the exit code is 0."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from auditor._render.plain_text import inert
from auditor._render.sections.audit import Account, Overview
from auditor._render.sections.batch import Batch
from auditor._render.sections.checkpoints import Audited
from auditor._render.sections.phrases import finding

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error"}


def of_audit(account: Account) -> str:
    return _suites([(account.overview.model, account.overview)])


def of_batch(batch: Batch) -> str:
    return _suites(
        [(each.name, each.overview if isinstance(each, Audited) else each.reason) for each in batch.checkpoints]
    )


def _suites(named: list[tuple[str, Overview | str]]) -> str:
    root = Element("testsuites", name="auditor")
    for name, outcome in named:
        suite = _child(root, "testsuite", name=name, time="0")
        if isinstance(outcome, str):
            case = _child(suite, "testcase", classname=_class_name(name), name="audit", time="0")
            _child(case, "error", outcome, type="error", message=outcome)
        else:
            _fill(suite, name, outcome)
        _count(suite, _COUNTED | {"skipped": "skipped"})
    _count(root, _COUNTED)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _fill(suite: Element, name: str, overview: Overview) -> None:
    suite.set("timestamp", inert(overview.time[:19]))
    suite.set("time", f"{overview.seconds:.3f}")
    said, properties = overview.headline, _child(suite, "properties")
    for label, fact in [("Verdict", said.verdict), *overview.facts]:
        _child(properties, "property", name=label, value=fact)
    answer = [f"{said.verdict.upper()}: {said.answer}", *(f"WARNING: {warning}" for warning in said.warnings)]
    evidence = [*(each.place for each in said.witnesses), f"To see them: {overview.to_see_witnesses}"]
    answer += [*said.reasons, *(evidence if said.witnesses else ()), said.passed]
    answer += [" ".join([step.sentence, *step.command]) for step in said.next_steps]
    details = [*(f"{label}: {fact}" for label, fact in overview.facts), *(f"Note: {note}" for note in overview.notes)]
    for row in overview.gating:
        result = row.result
        title = f"{result.method}: {result.path}" + (f" ({row.meaning})" if row.meaning else "")
        case = _child(suite, "testcase", classname=_class_name(name), name=title, time="0")
        lines = [finding(result, row.meaning or result.path), "", *answer]
        if result.verdict != "pass":
            # Beside a failure, what is undecided blocks nothing further, and is no fault of the run.
            is_moot = overview.only_warns or said.verdict == "fail"
            tag = "failure" if result.verdict == "fail" else "skipped" if is_moot else "error"
            kind: dict[str, str] = {} if tag == "skipped" else {"type": result.verdict}
            _child(case, tag, "\n".join(lines), message=lines[0], **kind)
        # GitLab shows nothing of a suite but its cases, so each case carries the whole account.
        _child(case, "system-out", "\n".join([*lines, "", *details]))


def _class_name(name: str) -> str:
    """Jenkins takes everything before the last dot for a package."""
    return f"auditor.{name.replace('.', '_')}"


def _count(element: Element, tags: dict[str, str]) -> None:
    for attribute, tag in tags.items():
        element.set(attribute, str(len(list(element.iter(tag)))))


def _child(parent: Element, tag: str, text: str | None = None, **attributes: str) -> Element:
    child = SubElement(parent, tag, {name: inert(value) for name, value in attributes.items()})
    child.text = text and inert(text)
    return child
