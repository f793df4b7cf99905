"""What people call their columns. Every name here is spelled as `plain_name` leaves it."""

import re
import unicodedata

# In order of precedence; the first of each is the text that is explained.
PAIRS = tuple(
    tuple(pair.split("+"))
    for pair in """
    context+question story+question paragraph+question premise+hypothesis sentence1+sentence2 sentencea+sentenceb
    text1+text2 texta+textb text+textpair text+pair sent1+sent2 s1+s2 1string+2string string1+string2
    question1+question2 claim+evidence question+sentence question+passage query+passage query+document query+doc
    query+text question+text question+answer query+answer
    """.split()  # noqa: SIM905
)


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


TEXT = _names("text")
PAIR_SIDES = frozenset().union(*PAIRS) - TEXT
FIRST_SIDES = frozenset(first for first, _ in PAIRS) - frozenset(second for _, second in PAIRS)
LIKELY_TEXT = _names(
    "texts sentence sentences review reviewtext reviewbody tweet tweettext content body comment commenttext message "
    "document utterance input inputs phrase"
)
TOKENS = _names("tokens words")
# Prose that usually stands beside the text, and is the text only if nothing else is.
BESIDE_TEXT = _names("title subject summary note notes explanation rationale tree parse name author") | TOKENS

LABELS = (
    _names("label labels goldlabel"),
    _names("class category target sentiment y gold intent polarity emotion quality isduplicate labeltext labelname"),
    _names("nertags tags score rating stars answer"),
    _names("answers"),
)
IDS = ("id", "uid", "guid", "idx", "pairid")
GROUPS = ("group", "questionid", "qid", "queryid")
NEVER_LABEL = _names("index split fold source genre lang language date year user author url") | {*IDS, *GROUPS}

QUESTIONS = _names("question query")

SERIES = _names("series timeseries")
# In order of precedence.
SERIES_IDS = (
    *("id", "recordid", "record", "seriesid", "stayid", "icustayid", "stay", "hadmid", "admissionid", "episodeid"),
    *("episode", "patientid", "patient", "subjectid", "subject", "caseid", "sampleid", "uniqueid", "uid", "pid"),
)
STEPS = (
    *("step", "timestep", "hour", "hours", "time", "t", "timeidx", "timeindex", "timestamp", "datetime", "charttime"),
    *("minute", "minutes", "day", "date", "visit", "month"),
)
# Whole numbers in these count steps, however few of them have a row.
COUNTED_STEPS = _names("step timestep hour hours timeidx timeindex day visit month")
OUTCOMES = _names("outcome mortality death died inhospitaldeath")
ROW_NUMBERS = _names("index idx unnamed0 indexlevel0 row rowid rownum rownumber")

HEATMAP = _names("row start end score")
HEATMAP_SCORES = _names("score scores attribution attributions weight weights values")
KNOWN = frozenset().union(TEXT, LIKELY_TEXT, TOKENS, *LABELS, IDS, HEATMAP, *PAIRS, ["headline", "index"])
EVERY_NAME = KNOWN.union(BESIDE_TEXT, NEVER_LABEL, GROUPS, SERIES, SERIES_IDS, STEPS, OUTCOMES, ROW_NUMBERS)


def plain_name(name: object) -> str:
    """One spelling for "Gold Label" and "gold_label". A repeated name loses the mark that `grid` gave it."""
    text = re.sub(r" \(column \d+\)$", "", unicodedata.normalize("NFKC", str(name)))
    return re.sub(r"[\W_]+", "", text.casefold())
