"""Rebuilds data.jsonl and model.pt: `make sample`.

The texts are short restaurant reviews, put together from the model-written phrases below. Besides plain
praise and complaint they hold negations ("not bad"), contrasts in which the last clause wins, and
asides that carry no opinion, so that a heatmap has something to get wrong.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
AUDITED, TRAINING = 400, 4000

# Each subject with what can be said for and against it.
SUBJECTS = [
    (
        ["the soup", "the risotto", "the curry", "my noodle bowl", "the lamb", "the fish stew", "our pizza"],
        ["delicious", "tasty", "fresh", "flavourful", "tender", "wonderful", "good", "excellent"],
        ["bland", "greasy", "stale", "soggy", "overcooked", "inedible", "bad", "awful"],
    ),
    (
        ["the waiter", "our server", "the host", "the bartender", "the owner", "the service"],
        ["friendly", "attentive", "helpful", "polite", "quick", "wonderful", "good"],
        ["rude", "slow", "careless", "dismissive", "grumpy", "awful", "bad"],
    ),
    (
        ["the dining room", "the terrace", "our table", "the garden", "the bar", "the whole place"],
        ["cosy", "spotless", "charming", "comfortable", "pleasant", "lovely"],
        ["noisy", "dirty", "cramped", "gloomy", "draughty", "shabby"],
    ),
    (
        ["the bill", "the set menu", "the wine list", "the lunch deal"],
        ["fair", "reasonable", "affordable", "generous"],
        ["overpriced", "steep", "confusing", "stingy"],
    ),
]
DEGREES = ["", "", "", "really ", "quite ", "very ", "honestly ", "surprisingly "]
NEGATIONS = ["was not", "was never", "wasn't", "was far from", "was hardly"]
CONCLUSIONS = {
    True: ["we will be back", "I would recommend it", "we left happy", "it deserves its queue", "I loved it"],
    False: ["we will not be back", "I would avoid it", "we left hungry", "I wanted a refund", "I hated it"],
}
OPENINGS = [
    "We came on a rainy Tuesday.",
    "My sister booked for six.",
    "It is two streets from the station.",
    "This was our second visit.",
    "We ate before the concert.",
    "They changed chefs in spring.",
    "I had read the reviews first.",
    "We sat by the window.",
    "A colleague chose the place.",
]
ASIDES = [
    "They take cards.",
    "Parking is round the corner.",
    "The kitchen closes at ten.",
    "We shared a starter.",
    "There is a menu for children.",
    "We stayed about two hours.",
    "Dogs may sit outside.",
]


def opinion(rng: random.Random, positive: bool, subject: int) -> str:
    names, praise, blame = SUBJECTS[subject]
    if rng.random() < 0.25:
        return f"{rng.choice(names)} {rng.choice(NEGATIONS)} {rng.choice(blame if positive else praise)}"
    return f"{rng.choice(names)} was {rng.choice(DEGREES)}{rng.choice(praise if positive else blame)}"


def review(rng: random.Random) -> dict[str, str]:
    positive = rng.random() < 0.5
    first, second = rng.sample(range(len(SUBJECTS)), 2)
    main = opinion(rng, positive, first)
    core = rng.choice(
        [
            main,
            main,
            f"{main} and {opinion(rng, positive, second)}",
            f"{opinion(rng, not positive, second)}, but {main}",
            f"although {opinion(rng, not positive, second)}, {main}",
            f"{main}, so {rng.choice(CONCLUSIONS[positive])}",
            f"{opinion(rng, not positive, second)}, yet {rng.choice(CONCLUSIONS[positive])}",
        ]
    )
    sentences = [rng.choice(OPENINGS)] if rng.random() < 0.6 else []
    sentences.append(f"{core[0].upper()}{core[1:]}{rng.choice('...!')}")
    sentences += [rng.choice(ASIDES)] if rng.random() < 0.5 else []
    return {"text": " ".join(sentences), "label": "positive" if positive else "negative"}


def reviews() -> list[dict[str, str]]:
    rng = random.Random(0)
    distinct: dict[str, dict[str, str]] = {}
    while len(distinct) < AUDITED + TRAINING:
        record = review(rng)
        distinct[record["text"]] = record
    return list(distinct.values())


def as_jsonl(records: list[dict[str, str]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def main() -> None:
    records = reviews()
    (HERE / "data.jsonl").write_text(as_jsonl(records[:AUDITED]))
    with tempfile.TemporaryDirectory() as folder:
        training = Path(folder, "train.jsonl")
        training.write_text(as_jsonl(records[AUDITED:]))
        sizes = ["--embedding-size", "64", "--hidden-size", "64"]
        command = ["train", str(training), "--arch", "bilstm", *sizes, "-o", str(HERE / "model.pt")]
        subprocess.run([sys.executable, "-m", "auditor", *command], check=True)


if __name__ == "__main__":
    main()
