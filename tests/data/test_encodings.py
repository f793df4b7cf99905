"""A file gives back the letters that were written into it, or is refused."""

import gzip
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLE_MODEL
from test_data_formats import HEADER, PAIRS, RECORDS, delimited, read, saved

import auditor
from auditor._data import Fields, open_dataset

POLISH = "Jedzenie było bardzo smaczne i świeże, a obsługa miła. Proszę przyjść z żoną"
RUSSIAN = "Еда была очень вкусной, но обслуживание оказалось медленным"
JAPANESE = "料理はとても美味しかったですが、サービスが遅かったです。"
CHINESE = "送餐速度很快，味道也不错，下次还会再买"
WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((encoding, f"Un café, {CHINESE} 😀") for encoding in ("utf-8", "utf-8-sig", *WIDE)),
        ("cp1252", "It’s a naïve café – très bon"),
        ("cp1252", "the plot is one long cliché"),
        ("cp1252", "I don’t call that “good”"),
        ("cp1250", POLISH),
        ("iso8859-2", POLISH),
        ("cp1251", RUSSIAN),
        ("koi8-r", RUSSIAN),
        ("gbk", CHINESE),
        ("big5", "這家餐廳的服務很好，我們下次還會再來"),
        ("cp932", JAPANESE),
        ("euc-jp", JAPANESE),
        ("cp949", "음식은 정말 맛있었지만 서비스가 너무 느렸습니다"),
    ],
)
def test_each_encoding_is_read_and_an_old_one_is_called_a_guess(tmp_path, encoding, text, pack):
    pairs = PAIRS * 10 + [(text, "positive")]
    dataset, records = read(saved(tmp_path, "a.csv", pack(delimited(HEADER + pairs).encode(encoding))))
    assert records == pairs
    assert any("is a guess" in note for note in dataset.notes) != encoding.startswith("utf")


POLISH_REVIEWS = [
    "Pokój był czysty, ale śniadanie mogłoby być lepsze",
    "Nie polecam, obsługa jest niemiła i długo się czeka",
    "Świetny film, który oglądałem już trzy razy",
    "Książka nudna, szkoda pieniędzy",
    "Telefon działa dobrze, choć bateria trzyma krótko",
    "Źle zapakowana przesyłka dotarła późno",
]


@pytest.mark.parametrize("encoding", ["iso8859-2", "cp1250"])
@pytest.mark.parametrize("count", [2, 6, 600])
def test_the_two_encodings_of_polish_are_told_apart(tmp_path, encoding, count):
    pairs = [(f"{POLISH_REVIEWS[n % 6]} ({n})", str(n % 2)) for n in range(count)]
    assert read(saved(tmp_path, "a.csv", delimited(HEADER + pairs).encode(encoding)))[1] == pairs


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_late_first_accent_is_found_in_flat_memory(tmp_path, encoding):
    def peak(count):
        texts = ["a plain text " * 400] * count + ["the plot is one long cliché"]
        path = saved(tmp_path, "a.json", json.dumps(texts, ensure_ascii=False).encode(encoding))
        tracemalloc.start()
        try:
            (last,) = (record for record in open_dataset(path, Fields()).records() if record.row > count)
            assert last.text == texts[-1]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # the detector loads its tables
    assert peak(2400) < 1.5 * peak(600)


MISLEADING = ["é", "主", "\x1b$B", "\x1b[0m", "+AGE-", "~{<:~}", "%PDF-", "\x01", "<meta charset=koi8-r>", " words "]


@given(st.lists(st.lists(st.sampled_from(MISLEADING), min_size=1).map("".join), min_size=1))
def test_utf_8_is_never_taken_for_anything_else(tmp_path_factory, texts):
    texts = ["first words", *texts]
    path = saved(tmp_path_factory.getbasetemp(), "odd.txt", "\n".join(texts))
    assert read(path, text="line")[1] == [(text, None) for text in texts if text.strip()]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("text", ["one café", RUSSIAN, CHINESE])
@pytest.mark.parametrize("between", ["", "\nplain words\n"])
def test_a_stray_byte_in_utf_8_is_refused_with_its_line(tmp_path, encoding, text, between):
    path = saved(tmp_path, "a.csv", f"text\n{text}{between}".encode(encoding) + b"\x92s here\n")
    with pytest.raises(auditor.AuditError, match=f"line {4 if between else 2} has bytes that are not UTF-8"):
        read(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.one_in(2)
def test_a_file_of_class_names_is_read_the_same_way(tmp_path, encoding):
    labels = saved(tmp_path, "labels.txt", "très négatif\ntrès positif\n".encode(encoding))
    report = auditor.audit(SAMPLE_MODEL, RECORDS, labels=labels, methods=["attention"], checks=["erasure"])
    assert set(report.examples["prediction"].to_pylist()) == {"très négatif", "très positif"}
