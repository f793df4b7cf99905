"""Saved reports, policies and JUnit files for the tests of the gate."""

from functools import cache

from junitparser import JUnitXml
from support import SAMPLE_DATA, SAMPLE_MODEL, cli

import auditor


@cache
def measured():
    """The sample model on 128 examples, with loo required. loo and gradient pass, and random fails."""
    options = {"require": "loo", "methods": "attention,gradient", "checks": "erasure,permutation,agreement"}
    return auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, examples=128, **options)


def saved(folder, report=None):
    (report or measured()).save(folder)
    return folder


def policy_file(folder, text, name="policy.toml"):
    (folder / name).write_text(text)
    return folder / name


def check(out, *options, model=SAMPLE_MODEL, data=SAMPLE_DATA):
    """An audit of loo alone, which is quick."""
    return cli("check", model, data, "--out", out, "--methods", "loo", "--checks", "erasure", *options)


def flat(text):
    """Without the terminal's line breaks."""
    return " ".join(text.split())


def junit_results(path):
    """For each test case, by its name without the title, the kinds of its results: none if it passed."""
    cases = [case for suite in JUnitXml.fromfile(str(path)) for case in suite]
    return {case.name.partition(" (")[0]: [type(result).__name__ for result in case.result] for case in cases}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
