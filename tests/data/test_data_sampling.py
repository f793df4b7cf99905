"""The drawing order against a plain sort, and the bounds on what is held."""

import json
import random
import tracemalloc
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from auditor._data import Fields, open_dataset
from auditor._data.sampling import pages
from auditor._util.seeds import digest


def drawn(records, seed=0, **bounds):
    return list(pages(open_dataset(records, Fields()), seed, **bounds))


@given(st.lists(st.text("ab \t\xa0", max_size=7), min_size=1, max_size=60), st.integers(1, 5), st.integers(1, 40))
def test_pages_of_any_size_give_each_input_once_in_the_order_of_a_sort(texts, size, characters):
    inputs = [" ".join(text.split()) for text in texts if text.strip()]
    expected = sorted(set(inputs), key=lambda text: digest(3, digest(text).hex()))
    found = drawn(texts, 3, size=size, characters=characters)
    records = [record for page in found for record in page.records]
    copies = [(" ".join(record.text.split()), record.copies) for record in records]
    assert sorted(copies) == sorted((text, inputs.count(text)) for text in expected)
    # A repeated input may come sooner.
    assert [text for text, count in copies if count == 1] == [text for text in expected if inputs.count(text) == 1]
    assert {(page.total, page.total_blank) for page in found} == {(len(texts), len(texts) - len(inputs))}
    assert all(len(page.records) < 2 or sum(len(r.text) for r in page.records) <= characters for page in found)


def test_the_order_of_the_file_changes_nothing_but_row_numbers():
    rng = random.Random(0)
    records = [
        {"text": f"text{rng.choice([' ', '  '])}{rng.randrange(30)}", "label": rng.choice([0, "0", 1, None]), "id": n}
        | {"rationale": rng.choice([[], [[0, 4]], [[0, 2]]])}
        for n in range(200)
    ]
    one, other = (
        [[replace(record, row=0) for record in page.records] for page in drawn(order, size=8, characters=300)]
        for order in (records, rng.sample(records, len(records)))
    )
    assert one == other and len(one) > 2


def test_copies_vote_on_their_label():
    def label_of(*labels):
        (page,) = drawn([{"text": "a b", "label": label} for label in labels])
        return page.records[0].label

    assert label_of("POS", "pos", "neg").lower() == "pos"
    assert label_of(None, None, 1) == 1
    assert label_of(0, 1) is None


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(count):
        path = tmp_path / "a.jsonl"
        path.write_text("".join(json.dumps({"text": f"{n} " + "long" * 1250}) + "\n" for n in range(count)))
        tracemalloc.start()
        try:
            next(pages(open_dataset(path, Fields()), 0, characters=200_000))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2400) < 1.5 * peak(600)
