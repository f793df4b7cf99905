"""`python -m validation [STUDY...]`: exits with 1 if a target is missed."""

import argparse
import sys
from pathlib import Path

from validation import studies

STUDIES = {"zoo": studies.zoo, "controls": studies.nothing_to_find, "stopping": studies.stopping_rule}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m validation", description="Measures the auditor's error rates.")
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"any of {', '.join(STUDIES)} (default: all)")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5), help="default: 0 1 2 3 4")
    parser.add_argument("--out", type=Path, default=Path("runs/validation"), help="default: %(default)s")
    options = parser.parse_args()
    if unknown := set(options.studies) - set(STUDIES):
        parser.error(f"no study is called {min(unknown)}; choose from {', '.join(STUDIES)}")

    options.out.mkdir(parents=True, exist_ok=True)
    results = studies.Results(options.out)
    for name in options.studies or STUDIES:
        STUDIES[name](results, options.seeds)
    rows = [(target, "met" if met else "MISSED") for target, met in results.targets.items()]
    results.table("Targets", ["Target", "Result"], rows)
    (options.out / "results.md").write_text("\n".join(results.sections), encoding="utf-8")
    return 0 if all(results.targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
