"""`python -m validation [STUDY...]`: exits with 1 if a target is missed."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from validation import studies
from validation.deceivers.study import trained_deceivers
from validation.generated import study as generated
from validation.generators.study import planted_generators
from validation.shortcuts import study as shortcuts
from validation.weighers import study as weighers

STUDIES: dict[str, Callable[[studies.Results, argparse.Namespace], None]] = {
    "zoo": lambda results, options: studies.zoo(results, options.seeds),
    "controls": lambda results, options: studies.nothing_to_find(results, options.seeds),
    "stopping": lambda results, options: studies.stopping_rule(results, options.seeds),
    "generated": lambda results, options: generated.mixed_kinds(results, options.first, options.draws),
    "quarter": lambda results, options: generated.dark_quarters(results, options.first, options.draws),
    "weighted": lambda results, options: generated.weighted_kinds(results, options.first, options.draws),
    "rankers": lambda results, options: weighers.generated_family(results, "rankers", options.first, options.draws),
    "series": lambda results, options: weighers.generated_family(results, "series", options.first, options.draws),
    "deceivers": lambda results, options: trained_deceivers(results, options.seeds),
    "generators": lambda results, options: planted_generators(results, options.seeds),
    "shortcuts": lambda results, options: shortcuts.planted(results, options.seeds),
    "no-shortcuts": lambda results, options: shortcuts.no_effect(results, options.seeds),
    "pronouns": lambda results, options: shortcuts.pronouns(results, options.seeds),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m validation", description="Measures the auditor's error rates.")
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"any of {', '.join(STUDIES)} (default: all)")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5), help="default: 0 1 2 3 4")
    first = "the number of the first generated kind (default: %(default)s; use lower ones while changing the rule)"
    parser.add_argument("--first", type=int, default=generated.FIRST_FRESH, metavar="N", help=first)
    draws = f"how many kinds to generate (default: {generated.DRAWS} for generated, and fewer for the other studies)"
    parser.add_argument("--draws", type=int, metavar="M", help=draws)
    parser.add_argument("--out", type=Path, default=Path("runs/validation"), help="default: %(default)s")
    options = parser.parse_args()
    if unknown := set(options.studies) - set(STUDIES):
        parser.error(f"no study is called {min(unknown)}; choose from {', '.join(STUDIES)}")
    if options.first < 0 or (options.draws is not None and options.draws < 1):
        parser.error("--first must be 0 or more, and --draws 1 or more")

    options.out.mkdir(parents=True, exist_ok=True)
    results = studies.Results(options.out)
    for name in options.studies or STUDIES:
        STUDIES[name](results, options)
    rows = [(target, "met" if met else "MISSED") for target, met in results.targets.items()]
    results.table("Targets", ["Target", "Result"], rows)
    (options.out / "results.md").write_text("\n".join(results.sections), encoding="utf-8")
    return 0 if all(results.targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
