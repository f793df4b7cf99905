"""The content of run.json, in the present format."""

from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, Field, model_validator

from auditor._config.definitions import Definitions
from auditor._config.policy import Policy
from auditor._config.settings import Settings
from auditor._config.validation import Schema
from auditor._results.design import Design
from auditor._results.summary import Status, Verdict
from auditor._util.nouns import Nouns

FORMAT_VERSION = 2


class _Hashed(Schema):
    """Any further key that ends in _sha256 is the hash of a part."""

    model_config = ConfigDict(extra="allow")
    name: str

    @property
    def hashes(self) -> dict[str, str]:
        """By the part's name; that of the whole is under ""."""
        found = ((key, value) for key, value in self if key.endswith("sha256") and isinstance(value, str))
        return {key.removesuffix("sha256").rstrip("_"): value for key, value in found}


class ModelFacts(_Hashed):
    kind: str
    task: str
    labels: tuple[str, ...]
    sha256: str | None
    hub_revision: str | None
    attention: str | None = None  # what its heatmap is, in words
    variables: tuple[str, ...] | None = None  # the names of the input's segments, where they have any


class DataFacts(_Hashed):
    sha256: str
    format: str
    fields: dict[str, str | None]  # the column in each role
    fingerprint: str
    notes: tuple[str, ...]
    private_notes: tuple[str, ...]  # those that may quote the data, and so are only for a terminal and a page
    given: tuple[str, ...] = ()  # the columns that the model reads besides the text


@dataclass(frozen=True)
class Terms:
    """How to speak of this audit's inputs and predictions."""

    nouns: Nouns
    hidden_by: str  # completes "words hidden by"
    has_other_hiding: bool
    predicts_class: bool  # a prediction is one of the model's labels
    predicts_text: bool  # a prediction is a piece of the input


class Used(Schema):
    hide: str
    device: str
    score_spread: float
    from_files: bool  # so that a command could repeat the audit
    samples: int | None = None
    stochastic: bool = False
    speedups: tuple[str, ...] = ()
    precision: str = "float32"  # of the rows that only fed an estimate
    explained: str | None = None  # "first" or "second", where one text of a pair has no heatmap
    can_fit: bool = False  # `auditor fit` takes this model


class SampleFacts(Schema):
    records: int
    screened: int
    audited: int
    available: int
    skipped: dict[str, int]
    copies: int
    truncated: int
    too_long: int
    windowed: int = 0
    max_length: int | None
    predicted: dict[str, int]
    accuracy: float | None
    labelled: int


class BaselineFacts(Schema):
    report: str
    model: str
    model_sha256: str | None
    time: str
    examples: int
    accuracy: float | None = None
    figures: dict[str, dict[str, float | None]] = Field(default_factory=dict)  # of erasure, by method and measure


class Stage(Schema):
    seconds: float
    passes: int = 0


class Cost(Schema):
    """Of one input's prediction and heatmap."""

    passes: float = Field(gt=0)  # the model's work, in plain predictions
    milliseconds: float


class Costs(Schema):
    examples: int  # that they are means over
    prediction: Cost | None
    methods: dict[str, Cost]  # those whose cost is known

    def passes(self, method: str) -> float:
        return self.methods[method].passes

    def within(self, budget: float) -> list[str]:
        return [method for method in self.methods if self.passes(method) <= budget]


class JudgedAgain(Schema):
    time: str
    auditor: str
    saved_verdict: Verdict
    saved_require: str


class Questions(Schema):
    all: int
    no_right: int
    no_wrong: int


class RankingFacts(Schema):
    chance_map: float
    questions: Questions


class AbstentionFacts(Schema):
    positive: str | None


class HeadResult(Schema):
    check: str
    measure: str
    value: float | None
    low: float | None
    high: float | None
    required: bool
    verdict: Status
    reason: str | None


class Confirmation(Schema):
    examples: int
    verdict: Verdict
    reason: str | None
    summary: tuple[HeadResult, ...]


class HeadsFacts(Schema):
    examples: int
    cut_short: bool
    best: str | None
    confirmation: Confirmation | None


class Run(Schema):
    verdict: Verdict
    time: str
    model: ModelFacts
    data: DataFacts
    terms: Terms
    settings: Settings
    used: Used
    policy: Policy
    baseline: BaselineFacts | None
    definitions: Definitions
    plugins: dict[str, str | None]  # each one's name, with the hash of its code
    design: Design
    causes: dict[str, dict[str, str]]  # see `Summary.cause_codes`
    sample: SampleFacts
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    versions: dict[str, str]
    stages: dict[str, Stage]
    costs: Costs | None = None
    judged_again: JudgedAgain | None = None
    # A check may keep facts under its own name.
    ranking: RankingFacts | None = None
    abstention: AbstentionFacts | None = None
    heads: HeadsFacts | None = None

    @model_validator(mode="before")
    @classmethod
    def _states_how_it_was_drawn(cls, stored: Any) -> Any:
        """A setting that is missing would take its default, and make two unlike audits look comparable."""
        if missing := {"seed", "examples", "max_length", "no_text"} - set(stored["settings"]):
            raise ValueError(f"the settings lack {min(missing)}")
        return stored

    @model_validator(mode="after")
    def _fits_its_definitions(self) -> "Run":
        self.policy.verify(self.definitions)
        for method in self.design.methods:
            self.definitions.method(method)
        skips = (cause for own in self.design.skipped.values() for cause in own.values())
        for cause in (*skips, *(doubt.cause for doubt in self.design.doubts)):
            _ = cause.with_remedy  # raises now, and not when it is shown, if it lacks some of its data
        if not self.design.rounds:
            raise ValueError("no round was planned")
        return self
