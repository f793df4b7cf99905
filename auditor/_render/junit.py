"""The report for a CI server: one test case for each row that gates, so it is green only if the exit code is 0."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from auditor._render.facts import audited_facts, limits
from auditor._render.findings import headline
from auditor._render.plain_text import inert
from auditor._render.provenance import provenance
from auditor._render.rows import NamedReports, estimate, path_of, required_rows, rule
from auditor._report.report import Report
from auditor._render.interim import Row

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error"}


def render_junit(reports: Report | NamedReports) -> str:
    named = [(reports.run["model"]["name"], reports)] if isinstance(reports, Report) else reports
    root = Element("testsuites", name="auditor")
    for name, report in named:
        suite = _child(root, "testsuite", name=name, time="0")
        if isinstance(report, str):
            case = _child(suite, "testcase", classname=_class_name(name), name="audit", time="0")
            _child(case, "error", report, type="error", message=report)
        else:
            _fill(suite, name, report)
        _count(suite, _COUNTED | {"skipped": "skipped"})
    _count(root, _COUNTED)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _fill(suite: Element, name: str, report: Report) -> None:
    suite.set("timestamp", report.run["time"][:19])
    suite.set("time", f"{sum(stage['seconds'] for stage in report.run['stages'].values()):.3f}")
    said, facts = headline(report), [*audited_facts(report), *provenance(report)]
    properties = _child(suite, "properties")
    for label, fact in [("Verdict", report.verdict), *facts]:
        _child(properties, "property", name=label, value=fact)
    answer = [f"{said.verdict.upper()}: {said.answer}", *(f"WARNING: {warning}" for warning in said.warnings)]
    answer += [*said.reasons, said.passed]
    details = [*(f"{label}: {fact}" for label, fact in facts), *(f"Note: {note}" for note in limits(report))]
    undecided = "skipped" if report.run["policy"]["inconclusive"] == "warn" else "error"
    for row in required_rows(report):
        title = f"{row['method']}: {path_of(row)}"
        case = _child(suite, "testcase", classname=_class_name(name), name=title, time="0")
        # GitLab shows nothing of a suite but its cases, so each case carries the whole account.
        account = "\n".join([_finding(row), "", *answer, "", *details])
        if row["verdict"] != "pass":
            tag = "failure" if row["verdict"] == "fail" else undecided
            kind = {} if tag == "skipped" else {"type": row["verdict"]}
            _child(case, tag, "\n".join([_finding(row), "", *answer]), message=_finding(row), **kind)
        _child(case, "system-out", account)


def _finding(row: Row) -> str:
    figure = "" if row["value"] is None else f" is {estimate(row)} on {row['n']:,} examples"
    reason = f" ({row['reason']})" if row["reason"] else ""
    return f"{path_of(row)} of {row['method']}{figure}; rule: {rule(row)}. Verdict: {row['verdict']}{reason}."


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
