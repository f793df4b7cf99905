"""A design's model, written out. A word acts through its attention weight, or around it by max-pooling."""

import numpy as np
import torch
from torch import Tensor, nn

from validation.generated.corpus import (
    CLASS_OF,
    CUE,
    DECOY,
    FAULTY,
    FILLER,
    GLARE,
    OVERRIDE,
    PAD,
    ROLE_OF,
    WORDS,
    Corpus,
    fillers,
)
from validation.generated.design import Design

# The columns of a word's embedding. Its evidence for each class follows, once for each of the two paths.
SALIENCE, NEEDS_PLACE, EVIDENCE = 0, 1, 2
SENTENCE = 6  # words
CUE_JITTER, FILLER_EVIDENCE = 0.1, 0.02


class PlantedNet(nn.Module):
    def __init__(self, design: Design, table: np.ndarray) -> None:
        super().__init__()
        self.design, self.embedding = design, nn.Embedding.from_pretrained(torch.tensor(table, dtype=torch.float32))

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        withheld = None
        if self.design.weighting in ("hierarchy", "padded"):
            ids = nn.functional.pad(ids, (0, -ids.shape[1] % SENTENCE), value=PAD)
            withheld = ids == PAD
        if self.design.weighting == "hierarchy":
            ids = ids.view(len(ids), -1, SENTENCE)
        logits, weights = self.logits_and_weights(ids, withheld)
        if self.design.output in ("one logit", "score"):
            return logits.diff(dim=1), weights
        return (logits.softmax(1) if self.design.output == "probabilities" else logits), weights

    def logits_and_weights(self, ids: Tensor, withheld: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Words that are `withheld` stay in the text, but get no weight."""
        states = self.embedding(ids).flatten(1, -2)
        if self.design.places:
            elsewhere = torch.tensor([place not in self.design.places for place in range(states.shape[1])])
            states = states * (1 - states[..., NEEDS_PLACE] * elsewhere)[..., None]
        salience = states[..., SALIENCE]
        weights = self._weights(
            (salience if withheld is None else salience.masked_fill(withheld, -1e9)).view(ids.shape)
        )
        through, around = states[..., EVIDENCE:].chunk(2, dim=2)
        evidence = (weights[..., None] * through).sum(1) + around.amax(1)
        if self.design.default_class:  # it leads by as much without a cue as it trails with one
            evidence = 2 * evidence + torch.eye(self.design.classes)[0]
        return self.design.confidence * evidence, weights

    def _weights(self, salience: Tensor) -> Tensor:
        if self.design.weighting == "gates":  # a cue's is about a twentieth, which leaves room for a brighter decoy
            return (salience - self.embedding.weight[np.argmax(ROLE_OF == CUE), SALIENCE] - 3).sigmoid()
        if salience.ndim == 2:
            return salience.softmax(1)
        # The product of these two levels is the softmax over all the words, so the construction's truth holds.
        return (salience.softmax(2) * salience.logsumexp(2).softmax(1)[..., None]).flatten(1)

    def read(self, ids: np.ndarray, withheld: np.ndarray | bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The logits and weights of padded texts."""
        logits, weights = self.logits_and_weights(torch.from_numpy(ids), torch.from_numpy((ids == PAD) | withheld))
        return logits.numpy(), weights.numpy()


def build_net(design: Design, corpus: Corpus, rng: np.random.Generator) -> PlantedNet:
    """Saliences come first. Evidence is then sized to the weights, so that a word decides even where it has least."""
    table = np.zeros((len(WORDS), EVIDENCE + 2 * design.classes))
    table[:, SALIENCE] = _saliences(design, corpus.ids.shape[1], rng)
    table[:, NEEDS_PLACE] = np.isin(ROLE_OF, [CUE] if design.override_share else [CUE, FAULTY])
    through, around = np.split(table[:, EVIDENCE:], 2, axis=1)
    through[ROLE_OF == FILLER] = rng.normal(0, FILLER_EVIDENCE, through[ROLE_OF == FILLER].shape)
    weighing = PlantedNet(design, table)

    def size(role: int, ids: np.ndarray, places: np.ndarray, effect: float) -> float:
        """Gives each word of the role at least this effect alone. Returns the most that they have together."""
        places = places & (ROLE_OF[ids] == role)
        if not (rows := places.any(1)).any():
            return 0
        weights, places = weighing.read(ids[rows])[1], places[rows]
        together, least = (weights * places).sum(1), np.where(places, weights, 1).min(1)
        alone = least if design.weighting == "gates" else least / (1 - together + least)
        share = design.through_weight
        if role == FAULTY and design.fault != "outshone":
            share = rng.uniform(0, 0.1) if design.fault == "bypassed" else 0
        # A path that is meant to carry little must do so where its weight is greatest.
        weight = alone.min() if share > 0.5 else together.max()
        own = (ROLE_OF[:, None] == role) & (CLASS_OF[:, None] == np.arange(design.classes))
        through[own], around[own] = effect * share / weight, effect * (1 - share)
        return float(effect * (share * together.max() / weight + 1 - share))

    not_overruled = np.where(corpus.deciding & ~corpus.cues, fillers(rng, corpus.ids.shape), corpus.ids)
    strongest_cues = size(CUE, not_overruled, corpus.cues, 1)
    effect = rng.uniform(3, 5) * strongest_cues if design.override_share else 1
    for role in (OVERRIDE, FAULTY):
        size(role, corpus.ids, corpus.deciding, effect)
    return PlantedNet(design, table)


def _saliences(design: Design, longest: int, rng: np.random.Generator) -> np.ndarray:
    cue = np.log(design.sharpness * longest)
    deciding = cue + (np.log(rng.uniform(2, 4)) if design.override_share else 0)
    by_role = {
        CUE: cue,
        OVERRIDE: deciding,
        FAULTY: -rng.uniform(0.5, 2) if design.fault == "dark" else deciding,
        DECOY: cue + np.log(design.decoy_brightness or 1),
        GLARE: deciding + np.log(rng.uniform(15, 60)),
    }
    jitter = np.where(ROLE_OF == FILLER, rng.uniform(0.1, 0.4), CUE_JITTER) * rng.uniform(-1, 1, len(WORDS))
    return np.array([by_role.get(role, 0) for role in ROLE_OF]) + jitter
