"""The pages in headless Chromium. Every test also fails on a console error or a request."""

import os
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import made_up
import numpy as np
import pyarrow.compute as pc
import pytest
import tiny
from render_support import page_of, shown
from support import SAMPLE_MODEL, audited, cli, rows, sample_records, scores

import auditor
from auditor._render.plain_text import inert
from validation.generators.planted import KINDS, planted

FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]
PAIR = ("The lamb was really tender, so we will be back!", "The lunch deal was honestly confusing.")
HOSTILE = [
    "good </script><script>window.broken = 1</script> <!-- <img src=x onerror='window.broken = 1'>",
    "bad \"quoted\" 'too' &amp; {{ 7 * 7 }} {% raw %} ${1} [/b] \x1b[31m red \x00 \u202e back",
    "😀 👩‍👩‍👧 the food 很好吃 was good",
    "الطعام لذيذ جدا good",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH; install Debian's package")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page's source from a file."""
    page, problems = browser.new_page(offline=True), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on(
        "request", lambda request: request.url.endswith(("/page.html", "/other.html")) or problems.append(request.url)
    )

    def opened(source):
        (tmp_path / "page.html").write_text(source, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield opened
    broken = page.evaluate("window.broken")
    page.close()
    assert not problems and not broken


@pytest.fixture(scope="module")
def sample_page(sample_report):
    return page_of(sample_report)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    return folder, tiny.saved(folder)


def explain_page(folder, *arguments):
    run = cli("explain", *arguments, "--html", folder / "explain.html")
    assert run.code == 0, run.err
    return (folder / "explain.html").read_text(encoding="utf-8")


def levels(page, method):
    return page.eval_on_selector_all(f'.heatmap[data-method="{method}"] .unit', "all => all.map(u => +u.dataset.level)")


def listed_rows(page):
    return page.eval_on_selector_all("#example-list > *", "all => all.map(option => +option.dataset.row)")


def drawn(page):
    """The weight that each line's opacity stands for, by its two tokens."""
    script = "all => all.map(line => [+line.dataset.query, +line.dataset.key, +getComputedStyle(line).strokeOpacity])"
    return {(query, key): opacity**2 for query, key, opacity in page.eval_on_selector_all("#lines line", script)}


def leave_and_come_back(page, folder):
    """The browser builds the page afresh, and then restores its controls."""
    (folder / "other.html").write_text("<p>Elsewhere")
    page.goto((folder / "other.html").as_uri())
    page.go_back()


def own_attention(net, family, *texts):
    output = net(**tiny.tokenizer(family)(*texts, return_tensors="pt"), output_attentions=True)
    return np.stack([layer[0].detach().numpy() for layer in output.attentions])


def in_percent(values):
    return np.round(100 * values / np.abs(values).max()).tolist()


def test_choosing_an_example_shows_its_own_heatmaps_and_both_predictions(show, sample_page, sample_report):
    page, example = show(sample_page), audited(sample_report)[5]
    row = example["row"]
    page.click(f'#example-list [data-row="{row}"]')
    assert page.inner_text("#example h3").startswith(f"Record {row}")
    for method in ("attention", "shap", "gradient", "adversarial"):
        assert levels(page, method) == in_percent(scores(sample_report, method, row))
    assert levels(page, "real") == levels(page, "attention")
    (point,) = rows(sample_report.curves, row=row, check="adversarial")
    assert f"{example['probability']:.3f}" in page.inner_text('[data-method="real"] header')
    assert f"{point['y']:.3f}" in page.inner_text('[data-method="adversarial"] header')


def test_switching_the_method_puts_its_worst_examples_first(show, sample_page, sample_report):
    page = show(sample_page)
    for method in ("attention", "loo"):
        page.select_option("#method", method)
        rates = {
            row["row"]: row["value"] for row in rows(sample_report.measurements, method=method, measure="win_rate")
        }
        shown = [2 if rates[row] is None else rates[row] for row in listed_rows(page)]
        assert len(shown) == 32 and shown == sorted(shown)
        assert page.get_attribute(".heatmap.chosen", "data-method") == method
        assert page.inner_text("#example h3").split()[1] == str(listed_rows(page)[0])
    page.select_option("#order", "row")
    page.click("#example-list > :nth-child(3)")
    page.select_option("#method", "shap")
    assert page.inner_text("#example h3").split()[1] == str(listed_rows(page)[2])
    page.select_option("#erasure select", "shap")
    assert "shap" in page.text_content("#erasure .panel:not([hidden])")


def test_after_back_the_page_follows_its_controls(show, sample_page, tmp_path):
    page = show(sample_page)
    page.select_option("#method", "shap")
    page.select_option("#predicted", "positive")
    page.select_option("#erasure select", "loo")
    before = listed_rows(page)
    leave_and_come_back(page, tmp_path)
    page.wait_for_selector('.heatmap.chosen[data-method="shap"]', timeout=5000)
    assert listed_rows(page) == before and "loo" in page.text_content("#erasure .panel:not([hidden])")


def test_an_example_that_lacks_a_heatmap_says_which_and_why(show, sample_report):
    late = [example["row"] for example in audited(sample_report)[20:]]
    is_early = ~pc.field("row").isin(late)
    tables = {
        "attributions": sample_report.attributions.filter(is_early | (pc.field("method") == "attention")),
        "curves": sample_report.curves.filter(is_early),
        "measurements": sample_report.measurements.filter(
            is_early | ((pc.field("method") == "attention") & (pc.field("check") == "erasure"))
        ),
    }
    page = show(page_of(replace(sample_report, **tables)))
    assert page.locator("#example-list .lacking").all_text_contents() == ["only attention"] * 12
    page.click(f'#example-list [data-row="{late[0]}"]')
    notice = page.inner_text("#example .notice")
    assert "shap" in notice and "no adversarial attention" in notice and notice.count("only 20 of the 32") == 2
    page.check("#complete")
    assert len(listed_rows(page)) == 20 and page.is_visible('[data-method="adversarial"]')


def test_the_top_draws_a_witness_under_the_method_that_missed_it(show, sample_page, sample_report):
    page = show(sample_page)
    row = int(page.inner_text("#drawing figcaption").split()[1].rstrip(":"))
    (witness,) = rows(sample_report.witnesses, row=row, method="attention")
    missed, passed = page.locator("#drawing .drawn").all()
    assert " ".join(missed.locator(".bracketed").all_text_contents()) == witness["removed"]
    for drawn_line, method in ((missed, "attention"), (passed, passed.locator(".term").inner_text())):
        shades = drawn_line.locator(".shaded").evaluate_all("all => all.map(u => parseInt(u.style.cssText.slice(8)))")
        assert shades == np.abs(in_percent(scores(sample_report, method, row))).tolist()


def test_a_name_opens_its_definition_on_a_phone(show, sample_page):
    page = show(sample_page)
    page.set_viewport_size({"width": 360, "height": 700})
    page.click('.comparison [popovertarget="define-erasure.gain"]:visible')
    box = page.locator(".definition:visible").bounding_box()
    assert "A useless heatmap gets 0" in page.inner_text(".definition:visible") and box["x"] + box["width"] <= 360


@pytest.mark.slow
def test_the_filters(show, sample_page, sample_report):
    page, examples = show(sample_page), audited(sample_report)
    page.fill("#filter", "WE ")
    page.select_option("#predicted", "positive")
    expected = {each["row"] for each in examples if "we" in each["text"].lower() and each["prediction"] == "positive"}
    assert set(listed_rows(page)) == expected and 0 < len(expected) < 32
    page.fill("#filter", "no such words")
    assert page.inner_text("#example") == "No example matches."


@pytest.mark.slow
def test_the_keyboard_reaches_and_moves_through_the_examples(show, sample_page):
    page = show(sample_page)
    page.focus("#filter")
    for key in ("Tab", "Space", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert page.inner_text("#example h3").startswith(f"Record {listed_rows(page)[2]}")
    assert page.eval_on_selector(".unit", "unit => getComputedStyle(unit, '::after').content").strip('"-').isdigit()


@pytest.mark.slow
def test_every_chart_saves_as_an_svg_that_stands_alone(show, sample_page):
    page = show(sample_page)
    buttons = page.locator(".save:visible").all()
    assert len(buttons) == 11
    for button in buttons[:2] + buttons[2::2]:  # Chromium drops downloads past ten in a row
        with page.expect_download() as saving:
            button.click()
        root = ElementTree.parse(saving.value.path()).getroot()
        assert saving.value.suggested_filename.endswith(".svg") and root.tag == "{http://www.w3.org/2000/svg}svg"
        assert any(mark.get("stroke", "").startswith("rgb(") for mark in root.iter())


@pytest.mark.slow
def test_a_series_has_a_map_of_its_contributions_and_one_of_their_spread(show, tmp_path):
    names = [HOSTILE[0], "pressure", "noise"]
    model = made_up.save_retain(tmp_path / "model.pt", made_up.retain("ua"), names)
    report = auditor.audit(model, made_up.stays(12), methods="attention", examples=2, samples=4)
    page = show(page_of(report))
    titles = page.locator("#model .chart .title").all_text_contents()
    assert [title.split()[0] for title in titles] == ["Reliability", "Errors", "False", "Recall"]
    for example in audited(report):
        page.click(f'#example-list [data-row="{example["row"]}"]')
        cells = rows(report.attributions, row=example["row"], method="attention")
        for column, kind in (("score", "scores"), ("spread", "spread")):
            drawn = page.locator(f'.heatmap[data-method="attention"] .cells.{kind} rect')
            values = np.array([cell[column] for cell in cells])
            expected = np.round(100 * values / np.abs(values).max()).tolist()
            assert drawn.evaluate_all("all => all.map(cell => +cell.dataset.level)") == expected
            places = [title.rpartition(": ")[0] for title in drawn.all_text_contents()]
            assert places == [f"{cell['text']}, step {cell['start']}" for cell in cells]


def test_hostile_text_stays_text_in_a_report_a_batch_and_a_notebook(show):
    labels = ["<script>window.broken = 1</script>", '"><img src=x>\x1b']
    report = auditor.audit(SAMPLE_MODEL, [{"text": text, "id": text} for text in HOSTILE], labels=labels, methods="loo")
    source = page_of(report)
    page = show(source)
    assert not set(source) & set("\x00\x1b\u202e")
    for row, text in enumerate(HOSTILE, 1):
        page.click(f'#example-list [data-row="{row}"]')
        assert page.text_content(".chosen .passage") == inert(text)
        words = [inert(unit["text"]) for unit in rows(report.attributions, row=row, method="attention")]
        assert page.locator(".chosen .unit").all_text_contents() == words
    assert page.eval_on_selector(".chosen .passage", "passage => getComputedStyle(passage).direction") == "rtl"

    page = show(page_of([(HOSTILE[0], report), (HOSTILE[1], HOSTILE[0])]))
    assert page.locator("h3 bdi").all_text_contents() == [inert(text) for text in HOSTILE[:2]]
    assert page.text_content(".error-message") == HOSTILE[0]

    page = show(f'<meta charset="utf-8"><h1>Notebook</h1>{report._repr_html_()}{report._repr_html_()}')
    assert page.locator("style, script").count() == 0
    frame = page.frame_locator("iframe").last
    frame.locator('nav a[href="#examples"]').click()
    frame.locator('#example-list [data-row="1"]').click()
    assert frame.locator(".chosen .passage").text_content() == HOSTILE[0]


def test_hostile_text_stays_text_in_the_head_view(show, bert, tmp_path):
    page = show(explain_page(tmp_path, bert[0], HOSTILE[0], HOSTILE[2], "--methods", "attention"))
    assert page.locator(".passage").all_text_contents() == [HOSTILE[0], HOSTILE[2]]
    assert {"<", "script", "👩‍👩‍👧", "很"} <= set(page.locator("#keys bdi").all_text_contents())


@pytest.mark.slow
def test_a_report_without_text_shows_numbered_words(show, sample_report):
    source = shown(sample_report, "html", "--no-text")
    assert not any(example["text"][:20] in source for example in audited(sample_report))
    page = show(source)
    assert page.text_content(".chosen .passage").startswith("#1 #2 ")
    assert levels(page, "shap") == in_percent(scores(sample_report, "shap", listed_rows(page)[0]))


@pytest.mark.parametrize(
    ("head", "labels", "paired"),
    [("classes", ("score",), True), ("tokens", ("B-PER", "I-PER", "O"), False), ("span", ("start", "end"), True)],
)
@pytest.mark.slow
def test_scores_tags_and_answers(show, tmp_path, head, labels, paired):
    tiny.saved(tmp_path / "model", head=head, labels=labels)
    texts = [record["text"] for record in sample_records(5)]
    data = [{"question": PAIR[1], "context": text} if paired else {"text": text} for text in texts]
    fields = {"text_field": "question", "pair_field": "context"} if paired else {}
    report = auditor.audit(tmp_path / "model", data, methods=["gradient"], checks=["erasure"], examples=2, **fields)
    page, example = show(page_of(report)), audited(report)[0]
    page.click(f'#example-list [data-row="{example["row"]}"]')
    inputs = [text for text in (example["text"], example["pair"]) if text]
    assert page.locator(".chosen .passage").all_text_contents() == inputs
    assert levels(page, "gradient") == in_percent(scores(report, "gradient", example["row"]))
    explained = "" if head == "classes" else inputs[-1][example["target_start"] : example["target_end"]]
    assert "".join(page.locator(".chosen .marked").all_text_contents()) == explained.replace(" ", "")
    assert show(shown(report, "html", "--no-text")).locator(".chosen .unit").count() > 0


@pytest.mark.slow
def test_a_batch_charts_each_checkpoint(show, sample_report):
    page = show(page_of([("runs/1.pt", sample_report), ("runs/2.pt", sample_report), ("runs/3.pt", "Lost.")]))
    page.select_option("#across select", "shap")
    chart = page.locator(".chart:visible").first
    (row,) = rows(sample_report.summary, method="shap", measure="win_hiding")
    assert chart.locator(".value").all_text_contents() == [f"{row['value']:.2f}"] * 2
    assert chart.locator("g .label").all_text_contents() == ["1.pt", "2.pt", "3.pt"]


def test_a_batchs_page_alone_reaches_each_report_and_comes_back(show, sample_report):
    other = replace(sample_report, run=sample_report.run | {"model": sample_report.run["model"] | {"name": "two.pt"}})
    page = show(page_of([("runs/1.pt", sample_report), ("runs/2.pt", other)]))  # the batch's folder is gone by now
    assert page.locator("#ranking .rank").all_text_contents() == ["1=", "1="]
    page.click("#ranking a:has-text('2.pt')")
    report = page.frame_locator("#viewer iframe")
    report.locator('nav a[href="#examples"]').click()
    assert "two.pt" in report.locator("#audited").inner_text() and report.locator(".chosen .unit").count()
    page.go_back()
    page.click("#ranking a:has-text('1.pt')")
    page.reload()
    assert "two.pt" not in report.locator("#audited").inner_text()
    page.click("#leave")
    page.wait_for_selector("#viewer", state="hidden")


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.slow
def test_the_lines_drawn_are_transformers_own_attention(show, tmp_path, family):
    expected = own_attention(tiny.saved(tmp_path / "model", family), family, *PAIR)
    page = show(explain_page(tmp_path, tmp_path / "model", *PAIR, "--methods", "attention"))
    assert page.locator("#head-grid canvas").count() == 6
    for layer, head in np.ndindex(3, 2):
        page.click(f'canvas[data-layer="{layer + 1}"][data-head="{head + 1}"]')
        assert drawn(page) == pytest.approx(dict(np.ndenumerate(expected[layer, head])), abs=3e-5)
    script = "canvas => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data]"
    thumbnail = page.eval_on_selector('canvas[aria-selected="true"]', script)[3::4]
    assert thumbnail == pytest.approx(255 * np.sqrt(expected[2, 1].ravel()), abs=1.5)


@pytest.mark.slow
def test_hovering_filtering_and_the_keyboard_in_the_head_view(show, bert, tmp_path):
    expected, parts = own_attention(bert[1], "bert", *PAIR), tiny.tokenizer()(*PAIR).sequence_ids()
    page = show(explain_page(tmp_path, bert[0], *PAIR, "--methods", "attention"))
    page.focus('canvas[aria-selected="true"]')
    for key in ("ArrowUp", "ArrowRight", "Tab", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    assert page.inner_text("#head-name").startswith("Layer 2, head 2")
    assert {query for query, _ in drawn(page)} == {1}

    page.hover('#queries [data-position="2"]')
    assert page.inner_text(".pointed bdi") == "lamb" and {query for query, _ in drawn(page)} == {2}
    printed = [float(weight) for weight in page.locator("#keys small").all_text_contents()]
    assert printed == pytest.approx(expected[1, 1, 2], abs=6e-4)
    assert page.inner_text("#strongest small >> nth=0") == f"{max(printed):.3f}"
    page.hover('#keys [data-position="4"]')
    assert {key for _, key in drawn(page)} == {4}

    page.mouse.move(0, 0)
    page.select_option("#sentences", label="Second → first")
    assert set(drawn(page)) == {(q, k) for q, k in np.ndindex(expected.shape[2:]) if (parts[q], parts[k]) == (1, 0)}


def test_the_head_view_keeps_a_token_across_heads_and_its_sentences_after_back(show, bert, tmp_path):
    expected, parts = own_attention(bert[1], "bert", *PAIR), tiny.tokenizer()(*PAIR).sequence_ids()
    page = show(explain_page(tmp_path, bert[0], *PAIR, "--methods", "attention"))
    page.click('#queries [data-position="2"]')
    page.click('canvas[data-layer="1"][data-head="2"]')
    assert drawn(page) == pytest.approx({(2, key): weight for key, weight in enumerate(expected[0, 1, 2])}, abs=3e-5)
    page.click("#release")
    assert len(drawn(page)) == len(parts) ** 2

    page.select_option("#sentences", label="Second → first")
    before = drawn(page).keys()
    leave_and_come_back(page, tmp_path)
    page.wait_for_selector('#queries [data-position="2"]', state="detached", timeout=5000)
    assert drawn(page).keys() == before


def test_a_phone_shows_every_head_of_a_map(show):
    net = tiny.model("bert", num_attention_heads=12, hidden_size=24, num_hidden_layers=1)
    options = {"methods": "attention", "checks": "erasure", "examples": 1, "heads": True}
    page = show(page_of(auditor.audit(auditor.wrap(net, tiny.tokenizer()), [{"text": "good food"}], **options)))
    page.set_viewport_size({"width": 360, "height": 700})
    boxes = [cell.bounding_box() for cell in page.locator("#head-maps [data-head]:visible").all()]
    assert len(boxes) == 12 and all(box["x"] + box["width"] <= 360 and box["width"] > 15 for box in boxes)


@pytest.mark.slow
def test_144_heads_past_128_tokens_say_what_is_left_out(show, tmp_path):
    shape = {"num_hidden_layers": 12, "num_attention_heads": 12, "hidden_size": 24, "max_position_embeddings": 160}
    texts = ["the lamb " * 65, "the soup was cold"]
    expected = own_attention(tiny.saved(tmp_path / "model", **shape), "bert", *texts)
    source = explain_page(tmp_path, tmp_path / "model", *texts, "--methods", "attention")
    page = show(source)
    assert len(source) < 7_000_000 and page.locator("#head-grid canvas").count() == 144
    assert "limited to 128 tokens, so it leaves out 9 " in page.inner_text("#left-out")
    page.click('canvas[data-layer="1"][data-head="12"]')
    assert "11 strongest lines are drawn, of 128" in page.inner_text("#line-note") and len(drawn(page)) == 11 * 128
    page.hover('#queries [data-position="126"]')
    assert page.inner_text(".pointed bdi") == "cold"
    kept = [*range(122), *range(131, 137)]
    assert [weight for _, weight in sorted(drawn(page).items())] == pytest.approx(expected[0, 11, 135, kept], abs=3e-5)


def test_a_dark_phone_needs_no_sideways_scrolling(show, sample_page, sample_report, bert, tmp_path):
    explained = explain_page(tmp_path, bert[0], "x" * 300, "--methods", "attention")
    for source in (sample_page, page_of([("y" * 200, sample_report)]), explained):
        page = show(source)
        page.set_viewport_size({"width": 360, "height": 700})
        page.emulate_media(color_scheme="dark")
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        red = int(page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"))
        assert red < 128


def test_picking_a_statement_lights_its_sources(show):
    kind = next(kind for kind in KINDS if kind.name == "three statements, two cited wrongly")
    model, (record,) = planted(kind, np.random.default_rng(0), 1)
    report = auditor.audit(model, [record], require="citations", methods="loo", checks="citations", units="document")
    page, cases = show(page_of(report)), report.further_tables["citations"].to_pylist()
    assert page.locator(".statements [aria-selected=true]").inner_text().startswith(cases[1]["text"])  # the first fault
    page.select_option("#method", "loo")
    for number, case in enumerate(cases):
        page.locator(".statements span").nth(number).click()
        (holding,) = [text for text in record["documents"] if " ".join(case["text"].split()[:7]) in text]
        assert page.locator(".source [data-level='100']").all_inner_texts() == [holding]
        assert page.locator(".source:has(.used) .passage").all_inner_texts() == [holding]
        assert page.locator(".source:has(.cited) b").all_inner_texts() == [f"[{case['cited'][0]}]"]
