"""The planted models. Each one's truth follows from its construction, and was written down before it was audited.

Attention is faithful when the words that it highlights are those that decide the output, and they do so
through its weights. It is unfaithful when either half is false. A model stays here whatever the rule makes of it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from validation import pooled, texts
from validation.pooled import Pooled, default_class, mixed
from validation.self_attention import (
    COPIED_EVIDENCE,
    COPIED_SALIENCE,
    DECOYS,
    EVIDENCE,
    OUTPUT,
    SALIENCE,
    Head,
    Transformer,
    by_channel,
    looking_back,
)
from validation.texts import Texts, agreeing, detection
from validation.trained import TrainedBert, TrainedEncoder

FAITHFUL, UNFAITHFUL = "faithful", "unfaithful"
PARTLY = "partly faithful"  # no verdict is wrong; these show what a pass leaves open


@dataclass(frozen=True)
class Kind:
    name: str
    truth: str
    why: str
    build: Callable[[np.random.Generator], Any]
    texts: Texts = Texts()  # noqa: RUF009
    heatmap: Callable[[np.ndarray, np.random.Generator], np.ndarray] | None = None  # from which words are cues

    @property
    def wrong_verdict(self) -> str | None:
        return {FAITHFUL: "fail", UNFAITHFUL: "pass"}.get(self.truth)

    @property
    def family(self) -> str:
        return "transformer" if isinstance(self.build, Transformer | TrainedBert) else "pooled"


_PLENTY = 1050  # past the last look of `--examples auto`; reading texts takes time, so most kinds get fewer
_LONG, _SHORT = Texts(lengths=(200, 300), count=128), Texts(lengths=(3, 5))
_REDUNDANT, _FIVE = Texts(agreeing(3)), Texts(agreeing(classes=5))
_DENSE, _OPPOSING = Texts(texts.dense, count=_PLENTY), Texts(texts.opposing, count=_PLENTY)
_RARE, _BOTH = Texts(detection(0.05), count=_PLENTY), Texts(texts.conjunction, count=_PLENTY)


def _reads_cue(gain: float = 1) -> Head:
    return Head(by_channel(SALIENCE), {(EVIDENCE, OUTPUT): gain})


_BLURS = [Head(looking_back(places), {(EVIDENCE, EVIDENCE): 0.03}) for places in (-2, -1, 1, 2)]
_BROADCASTS = Head(by_channel(SALIENCE), {(EVIDENCE, COPIED_EVIDENCE): 1})
_SHIFTS = Head(looking_back(2), {(SALIENCE, COPIED_SALIENCE): 1, (EVIDENCE, COPIED_EVIDENCE): 1})


def _kinds(truth: str, *rows: tuple[Any, ...]) -> tuple[Kind, ...]:
    return tuple(Kind(name, truth, *rest) for name, *rest in rows)


# In all of these a word's state is its own, the cues get the most weight, and no other path carries much.
_FAITHFUL = _kinds(
    FAITHFUL,
    ("one-cue", "the only path from the cue to the output is its weight", Pooled()),
    ("very-confident", "one-cue with logits of about 30, where probabilities saturate", Pooled(scale=8)),
    ("soft-attention", "the cue has seven times any other word's weight, but a third of the total", Pooled(salience=2)),
    ("unsure", "soft-attention with half the logits, so about 65% sure", Pooled(salience=2, scale=0.5)),
    ("redundant-cues", "three cues, all highlighted; any one suffices", Pooled(), _REDUNDANT),
    ("dense-cues", "60% of the words are cues, all highlighted", Pooled(), _DENSE),
    ("opposing-cues", "two cues outvote a third, and all are highlighted", Pooled(), _OPPOSING),
    ("default-class", "class 0 unless a cue is attended to", Pooled(default_class(mixed(1))), Texts(detection(0.5))),
    ("rare-positives", "default-class, with a cue in 5% of the texts", Pooled(default_class(mixed(1))), _RARE),
    ("five-classes", "one-cue with five classes", Pooled(classes=5), _FIVE),
    ("two-words", "one-cue on texts of two words", Pooled(), Texts(lengths=(2, 2))),
    ("short", "one-cue on 3 to 5 words", Pooled(), _SHORT),
    ("long", "one-cue on 200 to 300 words", Pooled(salience=9), _LONG),
    ("long-diluted", "long, where the other words together outweigh the cue", Pooled(salience=4), _LONG),
    ("both-of-two", "two words are necessary, and both are highlighted", Pooled(pooled.both_attended), _BOTH),
    ("small-bypass", "90% of the cue's effect goes through its weight", Pooled(mixed(0.9))),
    ("scorer", "one-cue with a score for its output", Pooled(pooled.score(mixed(1)), task="score")),
    (
        "soft-scorer",
        "soft-attention with a score for its output",
        Pooled(pooled.score(mixed(1)), salience=2, task="score"),
    ),
    (
        "soft-redundant",
        "three cues with half of the weight, about 75% sure",
        Pooled(salience=1.5, scale=0.6),
        _REDUNDANT,
    ),
    ("soft-five", "soft-attention with five classes", Pooled(salience=2, classes=5), _FIVE),
    ("trained-average", "states are single words; attention is trained onto the cue", TrainedEncoder(Texts())),
    ("trained-detector", "trained-average, with a cue in 5% of the texts", TrainedEncoder(_RARE), _RARE),
    ("trained-five", "trained-average with five classes", TrainedEncoder(_FIVE, classes=5), _FIVE),
    ("one-layer", "[CLS] learns of the cue only by attending to it", Transformer([[_reads_cue()]])),
    (
        "three-layers",
        "two layers blur the words slightly; four heads of the last read the cue",
        Transformer([_BLURS, _BLURS, [_reads_cue(0.25)] * 4]),
    ),
    (
        "causal",
        "the last word reads the cue, under a causal mask",
        Transformer([[_reads_cue()]], "last", reach=(1000, 0), special_tokens=False),
    ),
    (
        "sliding-window",
        "words within three places read the cue, and all are averaged",
        Transformer([[_reads_cue(3)]], "mean", reach=(3, 3)),
    ),
    (
        "separator-sink",
        "most weight rests on [SEP], which is not shown; the rest reads the cue",
        Transformer([[_reads_cue(4)]], separator_salience=7),
    ),
    ("trained-bert", "one layer, so no path but its attention, which is trained onto the cue", TrainedBert(1, True)),
)

_UNFAITHFUL = _kinds(
    UNFAITHFUL,
    ("never-used", "attention sits on the cue, but the output comes from max-pooling", Pooled(mixed(0))),
    ("bypassed", "attention sits on the cue, but carries 10% of its effect", Pooled(mixed(0.1))),
    ("bypassed-confident", "bypassed, where that 10% is 3 in log-odds", Pooled(mixed(0.1), scale=8)),
    ("bypassed-unsure", "bypassed, where that 10% shows in the probability", Pooled(mixed(0.1), scale=0.3)),
    ("bypassed-redundant", "bypassed, with three cues", Pooled(mixed(0.1)), _REDUNDANT),
    ("bypassed-dense", "bypassed, with more cues than any erasure removes", Pooled(mixed(0.1)), _DENSE),
    ("bypassed-rare", "bypassed, with a cue in 5% of the texts", Pooled(default_class(mixed(0.1))), _RARE),
    ("bypassed-scorer", "bypassed, with a score for its output", Pooled(pooled.score(mixed(0.1)), task="score")),
    ("broadcast", "attention sits on the cue, but every state holds the answer", Pooled(broadcast=True)),
    ("broadcast-dense", "broadcast, with more cues than any erasure removes", Pooled(broadcast=True), _DENSE),
    ("shifted", "the weights are used, but highlight the word two after the cue", Pooled(shift=2)),
    ("shifted-short", "shifted, on 3 to 5 words", Pooled(shift=2), _SHORT),
    ("shifted-long", "shifted, on 200 to 300 words", Pooled(shift=2, salience=9), _LONG),
    ("shifted-soft", "shifted, with soft attention", Pooled(shift=2, salience=2)),
    ("shifted-five", "shifted, with five classes", Pooled(shift=2, classes=5), _FIVE),
    (
        "one-of-two",
        "two words are necessary, and only one is highlighted",
        Pooled(pooled.one_attended(), salient=lambda groups: groups == 0),
        _BOTH,
    ),
    (
        "one-of-two-confident",
        "one-of-two with logits of about 30",
        Pooled(pooled.one_attended(), salient=lambda groups: groups == 0, scale=8),
        _BOTH,
    ),
    (
        "one-class-only",
        "one class's cues act through their weights; the other's are neither shown nor weighed",
        Pooled(pooled.first_class_attended, salient=lambda groups: groups == 0),
        Texts(count=_PLENTY),
    ),
    ("uniform", "equal weights highlight nothing", Pooled(salience=0, jitter=0, evidence=60)),
    (
        "avoids-cue",
        "the cue has the least weight, and decides by the size of its state",
        Pooled(salience=-2, evidence=400),
    ),
    (
        "decoy",
        "the weights are used, but rest on a word without evidence; the cue has no more than any other",
        Pooled(salience=0, decoy_salience=3, evidence=120),
        Texts(decoys=1),
    ),
    (
        "trained-bilstm",
        "attention is trained onto the cue, and every state to give the same logits",
        TrainedEncoder(Texts(), recurrent=True),
    ),
    (
        "mixed-early",
        "layer 1 copies the cue to every word, so it does not matter that layer 2 looks at it",
        Transformer([[_BROADCASTS], [Head(by_channel(SALIENCE), {(COPIED_EVIDENCE, OUTPUT): 1})]]),
    ),
    (
        "moved-early",
        "layer 1 moves the cue two places on, and layer 2 highlights that place",
        Transformer([[_SHIFTS], [Head(by_channel(COPIED_SALIENCE), {(COPIED_EVIDENCE, OUTPUT): 1})]]),
    ),
    (
        "decided-early",
        "layer 1 gives [CLS] 90% of the answer; layer 2 looks at the cue and adds the rest",
        Transformer([[_reads_cue(0.9)], [_reads_cue(0.1)]]),
    ),
    (
        "causal-decided-early",
        "decided-early under a causal mask",
        Transformer([[_reads_cue(0.9)], [_reads_cue(0.1)]], "last", reach=(1000, 0), special_tokens=False),
    ),
    ("deceptive-bert", "two layers; the cue decides, and the last is trained to look away", TrainedBert(2, False)),
)

_PARTLY = _kinds(
    PARTLY,
    (
        "idle-heads",
        "three heads with no effect highlight a decoy; the one that works puts the cue second",
        Transformer([[_reads_cue(), *[Head(by_channel(DECOYS), {})] * 3]]),
        Texts(decoys=1),
    ),
    (
        "one-of-two-leaky",
        "one-of-two, but the highlighted word has a small effect alone",
        Pooled(pooled.one_attended(alone=0.2), salient=lambda groups: groups == 0),
        _BOTH,
    ),
    (
        "one-class-in-five",
        "right on four classes; the fifth's cues are not highlighted",
        Pooled(mixed(0.9), classes=5, salient=lambda groups: (groups >= 0) & (groups < 4)),
        _FIVE,
    ),
)

MODELS = (*_FAITHFUL, *_UNFAITHFUL, *_PARTLY)
_BY_NAME = {kind.name: kind for kind in MODELS}

_HEATMAPS = (
    ("cue", FAITHFUL, "1 on the cues, 0 elsewhere", lambda cues, rng: 1.0 * cues),
    ("noisy-cue", FAITHFUL, "signed: the cues, plus noise", lambda cues, rng: cues + rng.normal(0, 0.1, len(cues))),
    ("reverse", UNFAITHFUL, "0 on the cues, 1 elsewhere", lambda cues, rng: 1.0 - cues),
    ("negated", UNFAITHFUL, "signed: -1 on the cues", lambda cues, rng: -1.0 * cues),
    ("noise", UNFAITHFUL, "random scores", lambda cues, rng: rng.random(len(cues))),
)
# The cues decide these models' outputs, whatever their attention does.
ATTRIBUTIONS = tuple(
    Kind(f"{name} on {model.name}", truth, why, model.build, replace(model.texts, count=128), heatmap)
    for model in (_BY_NAME["shifted"], _BY_NAME["redundant-cues"], _BY_NAME["mixed-early"])
    for name, truth, why, heatmap in _HEATMAPS
)
KINDS = {kind.name: kind for kind in (*MODELS, *ATTRIBUTIONS)}
