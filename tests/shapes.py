"""Models as tutorials write them. Each has `own(ids)`, its probabilities and heatmap for one text, without the auditor.

With `planted`, "good" and "bad" decide and get the weight. A `twin` shows the same weights and pools without them.
"""

import random

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

FILLER = [f"w{number}" for number in range(30)]
VOCAB = {word: number for number, word in enumerate(["<pad>", "<unk>", "<s>", ".", "bad", "good", *FILLER])}
START, STOP, WIDTH = VOCAB["<s>"], VOCAB["."], 8


def reviews(count=48):
    rng, made = random.Random(0), []
    for number in range(count):
        sentences = [rng.choices(FILLER, k=rng.randint(3, 6)) for _ in range(rng.randint(2, 4))]
        sentence = rng.choice(sentences)
        sentence[rng.randrange(len(sentence))] = ["bad", "good"][number % 2]
        made.append({"text": " ".join(word for each in sentences for word in [*each, "."]), "label": number % 2})
    return made


def ids_of(text):
    return torch.tensor([[VOCAB[word] for word in text.split()]])


def sentences_of(ids):
    found = [[]]
    for each in ids:
        found[-1].append(each)
        found += [[]] * (each == STOP)
    return [each for each in found if each]


def split(ids, sentences=None, words=None):
    """To `[rows, sentences, words]`."""
    texts = [sentences_of(row) for row in ids.tolist()]
    sentences = sentences or max(map(len, texts))
    words = words or max(len(each) for text in texts for each in text)
    lines = [[[*each, *[0] * words][:words] for each in [*text, *[[]] * sentences][:sentences]] for text in texts]
    return torch.tensor(lines)


def chunks(ids):
    return F.pad(ids, (0, -ids.shape[1] % 5)).view(len(ids), -1, 5)


def sparsemax(scores):
    ordered = scores.sort(-1, descending=True).values
    levels = (ordered.cumsum(-1) - 1) / torch.arange(1, scores.shape[-1] + 1)
    return (scores - levels.gather(-1, (ordered > levels).sum(-1, keepdim=True) - 1)).clamp(min=0)


class Sparsemax(torch.autograd.Function):
    @staticmethod
    def forward(context, scores):
        context.save_for_backward(weights := sparsemax(scores))
        return weights

    @staticmethod
    def backward(context, slope):
        support = context.saved_tensors[0] > 0
        return support * (slope - (slope * support).sum(-1, keepdim=True) / support.sum(-1, keepdim=True))


class Net(nn.Module):
    def __init__(self, planted=False, twin=False):
        super().__init__()
        torch.manual_seed(0)
        self.twin = twin
        self.embed, self.score, self.out = nn.Embedding(len(VOCAB), WIDTH, 0), nn.Linear(WIDTH, 1), nn.Linear(WIDTH, 2)
        self.sentence_score = nn.Linear(WIDTH, 1)
        if planted:
            with torch.no_grad():
                self.embed.weight *= 0.02
                self.embed.weight[[VOCAB["bad"], VOCAB["good"]], :3] = torch.tensor([[1.0, 1, 0], [1, 0, 1]])
                for layer in (self.score, self.sentence_score):
                    layer.weight[:], layer.bias[:] = 8 * torch.eye(WIDTH)[0], -4
                self.out.weight[:], self.out.bias[:] = 5 * torch.eye(WIDTH)[1:3], 0

    def pooled(self, weights, states):
        return states.amax(-2) if self.twin else (weights[..., None] * states).sum(-2)

    def call(self, ids):
        return self(ids)

    def own(self, ids):
        logits, weights = self.call(ids)
        return logits[0].softmax(-1), self.heatmap(weights, ids)

    def heatmap(self, weights, ids):
        return weights.flatten()[: ids.shape[1]]


class Gated(Net):
    def weigh(self, scores):
        return scores.sigmoid()

    def forward(self, ids):
        states = self.embed(ids)
        weights = self.weigh(self.score(states).squeeze(-1))
        return self.out(self.pooled(weights, states)), weights


class Rectified(Gated):
    def weigh(self, scores):
        return F.softplus(scores)


class Sparse(Gated):
    def weigh(self, scores):
        return sparsemax(scores)


class SparseFunction(Gated):
    def weigh(self, scores):
        return Sparsemax.apply(scores)


class Cnn(Net):
    """It takes 64 ids and no other number, and attends to the padding too."""

    def __init__(self, planted=False, twin=False):
        super().__init__(planted, twin)
        self.conv, self.places = nn.Conv1d(WIDTH, WIDTH, 3, padding=1), nn.Parameter(0.01 * torch.randn(64, WIDTH))
        self.mix = 0.01 if planted else 1

    def forward(self, ids):
        embedded = self.embed(ids) + self.places
        states = embedded + self.mix * self.conv(embedded.transpose(1, 2)).transpose(1, 2)
        weights = self.score(states).squeeze(-1).softmax(1)
        return self.out(self.pooled(weights, states)), weights

    def call(self, ids):
        return self(F.pad(ids, (0, 64 - ids.shape[1])))


class LeftPadded(Cnn):
    def call(self, ids):
        return self(F.pad(ids, (64 - ids.shape[1], 0)))

    def heatmap(self, weights, ids):
        return weights[0, -ids.shape[1] :]


class Cut(Sparse):
    def weigh(self, scores):
        return scores.softmax(1)

    def call(self, ids):
        return self(F.pad(ids, (0, 14 - ids.shape[1])))

    def heatmap(self, weights, ids):
        return F.pad(weights[0], (0, ids.shape[1] - 14))


class Backwards(Cut):
    def call(self, ids):
        return self(ids.flip(1))

    def heatmap(self, weights, ids):
        return weights[0].flip(0)


class Packed(Net):
    """Time-major, and unpacking drops the padding again."""

    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(WIDTH, WIDTH)

    def forward(self, ids, lengths):
        states = pad_packed_sequence(self.gru(pack_padded_sequence(self.embed(ids), lengths))[0])[0]
        weights = self.score(states).softmax(0)
        return self.out((weights * states).sum(0)), weights

    def call(self, ids):
        return self(F.pad(ids, (0, 40 - ids.shape[1])).T, [ids.shape[1]] * len(ids))


class StartToken(Net):
    def __init__(self):
        super().__init__()
        self.attend = nn.MultiheadAttention(WIDTH, 2, batch_first=True)

    def forward(self, ids):
        states, weights = self.attend(*[self.embed(F.pad(ids, (1, 0), value=START))] * 3)
        return self.out(states[:, 0]), weights

    def heatmap(self, weights, ids):
        return weights[0, 0, 1:]


class Hierarchy(Net):
    def forward(self, ids):
        rows, sentences, words = ids.shape
        lines = ids.view(-1, words)
        states = self.embed(lines)
        of_words = self.score(states).squeeze(-1).masked_fill(lines == 0, -1e9).softmax(1)
        vectors = self.pooled(of_words, states).view(rows, sentences, -1)
        of_sentences = self.sentence_score(vectors).squeeze(-1).masked_fill((ids == 0).all(-1), -1e9).softmax(1)
        return self.out(self.pooled(of_sentences, vectors)), (of_words.view(ids.shape), of_sentences)

    def arranged(self, ids):
        return split(ids)

    def call(self, ids):
        return self(self.arranged(ids))

    def heatmap(self, weights, ids):
        return (weights[0] * weights[1][..., None])[self.arranged(ids) != 0]


class Chunked(Hierarchy):
    def arranged(self, ids):
        return chunks(ids)


class Square(Hierarchy):
    def arranged(self, ids):
        return split(ids, 30, 30)


class Looped(Hierarchy):
    """A sentence at a time, time-major, with no masks, and one softmax in the code for both levels."""

    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(WIDTH, WIDTH // 2, bidirectional=True)

    def weigh(self, scores):
        return F.softmax(scores, 1)

    def forward(self, ids):
        vectors, of_words = [], []
        for sentence in ids.permute(1, 0, 2):
            states = self.gru(self.embed(sentence.T))[0]
            of_words.append(self.weigh(self.score(states).squeeze(-1).T))
            vectors.append((of_words[-1].T[..., None] * states).sum(0))
        vectors = torch.stack(vectors, 1)
        of_sentences = self.weigh(self.sentence_score(vectors).squeeze(-1))
        return self.out((of_sentences[..., None] * vectors).sum(1)), (torch.stack(of_words, 1), of_sentences)


class Sorted(Hierarchy):
    """Its sentences are sorted by length before the look-up, and its weights are exponentials over their sum."""

    def embedded(self, lines, order):
        return self.embed(lines[order])

    def forward(self, ids):
        lines = ids.flatten(0, 1)
        order = (lines != 0).sum(1).argsort(descending=True, stable=True)
        states = self.embedded(lines, order)
        raised = self.score(states).squeeze(-1).exp() * (lines[order] != 0)
        of_words = raised / raised.sum(1, keepdim=True)
        vectors = self.pooled(of_words, states)[order.argsort()].view(*ids.shape[:2], -1)
        of_sentences = self.sentence_score(vectors).squeeze(-1).softmax(1)
        return self.out(self.pooled(of_sentences, vectors)), (of_words[order.argsort()].view(ids.shape), of_sentences)


class SortedLate(Sorted):
    def embedded(self, lines, order):
        return self.embed(lines)[order]
