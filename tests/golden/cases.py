"""Audits whose every output is kept. After a deliberate change, run this file: it prints the change and keeps it."""

import gzip
import json
import re
import sys
import tempfile
from contextlib import chdir
from html import unescape
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

import tiny  # noqa: E402
import torch  # noqa: E402
import user_models  # noqa: E402
from support import ROOT, cli, sample_records  # noqa: E402

import auditor  # noqa: E402

TABLES = ("summary", "examples", "measurements", "attributions", "curves", "predictions", "heads")
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e-?\d+)?")


def stored(name, **options):
    place = Path("tests", "fixtures", name)
    return auditor.audit(place / "model.pt", place / "data.jsonl", **options)


def transformer(data, head="classes", labels=("negative", "positive"), **options):
    """In float64, so that no processor's rounding can reorder two words."""
    return auditor.audit(auditor.wrap(tiny.model("bert", head, labels).double(), tiny.tokenizer()), data, **options)


def texts(count):
    return [{"text": record["text"]} for record in sample_records(count)]


def own_module():
    torch.manual_seed(0)
    model = auditor.wrap(user_models.Plain().double(), str.split, lambda word: user_models.WORDS.get(word, 1))
    return auditor.audit(model, [*sample_records(40), {"text": ""}, {"text": "good"}], examples=6, hide="mask")


AUDITS = {
    "sample": lambda: auditor.audit("sample_data/model.pt", "sample_data/data.jsonl", examples=8, require="shap"),
    "baseline": lambda: stored("0.2.0", baseline="tests/fixtures/0.2.0/report", methods="loo", checks="erasure"),
    "ranker": lambda: stored("0.2.0-ranker", examples=4),
    "series": lambda: stored("0.2.0-series", examples=4, samples=4, methods="attention,gradient,loo,shap"),
    "own-module": own_module,
    "bert": lambda: transformer(texts(8), examples=4, heads=True),
    "dropout": lambda: transformer(
        sample_records(12), examples=3, samples=3, methods="loo,attention:2.1", checks="stability"
    ),
    "multi-label": lambda: transformer(texts(6), labels="abc", task="multi-label", methods="attention-gradient,loo"),
    "score": lambda: transformer(texts(4), labels="s", methods="gradient", no_text=True),
    "tokens": lambda: transformer(texts(3), "tokens", ("B-x", "O", "I-x"), methods="rollout,shap"),
    "span": lambda: transformer([{"question": "was it good", "context": each["text"]} for each in texts(3)], "span"),
}
REPORTS = {
    f"report-{name}": Path("tests", "fixtures", name, "report") for name in ("0.1.0", "0.2.0-ranker", "0.2.0-series")
}
CASES = [*AUDITS, *REPORTS]


def observed(name, scratch):
    with chdir(ROOT):
        if name in REPORTS:
            return renderings(REPORTS[name], scratch)
        report = AUDITS[name]()
        report.save(scratch / "kept-here")
        work = {
            stage: [used[key] for key in ("passes", "rows", "tokens")]
            for stage, used in report.run["stages"].items()
            if used.get("rows")
        }
        tables = {table: columns(getattr(report, table)) for table in TABLES if getattr(report, table) is not None}
    with chdir(scratch):  # a long path would be wrapped
        return {"tables": tables, "work": work} | renderings(Path("kept-here"), scratch)


def columns(table):
    if "check" in table.column_names and "verdict" not in table.column_names:  # the order of these is not promised
        keys = [key for key in ("row", "check", "method", "measure", "series") if key in table.column_names]
        table = table.sort_by([(key, "ascending") for key in keys])
    return {"types": [str(field.type) for field in table.schema]} | table.to_pydict()


def renderings(folder, scratch):
    files = {kind: scratch / kind for kind in ("html", "markdown", "junit")}
    terminal = cli("report", folder, *(piece for kind, file in files.items() for piece in (f"--{kind}", file)))
    printed = json.loads(cli("report", folder, "--json").out)
    passing = {printed.pop("time")[:19], *printed.pop("versions").values(), *printed["sha256"].values(), str(folder)}
    printed["sha256"] = sorted(printed["sha256"])
    if costs := printed.get("costs"):
        for cost in filter(None, [costs["prediction"], *costs["methods"].values()]):
            del cost["milliseconds"]

    def steady(text):
        text = re.sub(
            r'\d{4}-\d\d-\d\d \d\d:\d\d| time="[\d.]+"|=[0-9a-f]{12}\b|auditor [\d.]+, python[^"<]*?pyarrow\s+[\d.]+',
            "",
            text,
        )
        text = re.sub(r"[\d,.]+ ms\b", "", text)
        for changing in sorted(passing, key=len, reverse=True):
            text = text.replace(changing, "")
        return text

    page = re.sub(r"(?s)<(script|style|svg)\b.*?</\1>|<[^>]+>", " ", files["html"].read_text())
    return {
        "exit code": terminal.code,
        "json": printed,
        "junit": steady(files["junit"].read_text()).splitlines(),
        "terminal": content(steady(terminal.out)),
        "markdown": content(steady(files["markdown"].read_text())),
        "page": content(steady(unescape(page))),
    }


def content(text):
    """The words and figures in their order, whatever their layout."""
    return re.findall(rf"{NUMBER.pattern}|[^\W\d_]+", text.replace("−", "-"))


def differences(kept, found, where=""):
    if isinstance(kept, dict) and isinstance(found, dict):
        for key in kept | found:
            yield from differences(kept.get(key, "(absent)"), found.get(key, "(absent)"), f"{where}/{key}")
    elif isinstance(kept, list) and isinstance(found, list):
        pairs = enumerate(zip(kept, found, strict=False))
        first = next((line for at, pair in pairs for line in differences(*pair, f"{where}/{at}")), None)
        if first or len(kept) != len(found):
            yield first or f"{where}: {len(kept)} items became {len(found)}"
    elif not same(kept, found):
        yield f"{where}: {kept!r} became {found!r}"


def same(kept, found):
    """Figures may differ by another processor's rounding, and so may the last digit that a sentence prints."""
    if isinstance(kept, float) and isinstance(found, float):
        return abs(kept - found) <= 1e-3 * max(1, abs(kept))
    if isinstance(kept, str) and isinstance(found, str) and NUMBER.split(kept) == NUMBER.split(found):
        return all(
            one == other
            or ("." in one and abs(float(one) - float(other)) <= max(1e-4, 1.01 * 10 ** -len(one.partition(".")[2])))
            for one, other in zip(NUMBER.findall(kept), NUMBER.findall(found), strict=True)
        )
    return kept == found


def golden(name):
    return json.loads(gzip.decompress((HERE / f"{name}.json.gz").read_bytes()))


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as place:
            now = observed(case, Path(place))
        file = HERE / f"{case}.json.gz"
        if changes := list(differences(golden(case), now, case)) if file.exists() else [f"{case} is new"]:
            print(*changes, sep="\n")
            rounded = json.loads(json.dumps(now), parse_float=lambda text: float(f"{float(text):.6g}"))
            file.write_bytes(gzip.compress(json.dumps(rounded).encode(), mtime=0))
