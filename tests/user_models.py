"""Classifiers as people write them, none with the auditor in mind. Each leaves its weights in `self.seen`."""

import numpy as np
import tiny
import torch
import torch.nn.functional as F
from support import sample_records
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

WORDS = {"<pad>": 0, "<unk>": 1}
for record in sample_records():
    for word in record["text"].split():
        WORDS.setdefault(word, len(WORDS))


class Base(nn.Module):
    def __init__(self, outputs=2, batch_first=True):
        super().__init__()
        self.emb = nn.Embedding(len(WORDS), 12, padding_idx=0)
        self.rnn = nn.LSTM(12, 8, bidirectional=True, batch_first=batch_first)
        self.att = nn.Linear(16, 1)
        self.fc = nn.Linear(16, outputs)
        with torch.no_grad():
            self.att.weight *= 10
            self.fc.weight *= 20

    def pool(self, ids):
        h = self.rnn(self.emb(ids))[0]
        a = F.softmax(self.att(h), dim=1)
        self.seen = a[0, :, 0]
        return self.fc((a * h).sum(1))


class Plain(Base):
    def forward(self, ids):
        return self.pool(ids)


class ExpAndDivide(Base):
    def forward(self, ids):
        h = self.rnn(self.emb(ids))[0]
        a = torch.exp(torch.tanh(self.att(h).squeeze(-1))) * (ids != 0)
        a = a / (a.sum(1, keepdim=True) + 1e-10)
        self.seen = a[0]
        return self.fc((a.unsqueeze(-1) * h).sum(1))


class DividesInPlace(Base):
    def forward(self, ids):
        h = self.rnn(self.emb(ids))[0]
        a = self.att(h).exp() + 0
        a /= a.sum(1, keepdim=True)
        self.seen = a[0, :, 0]
        return self.fc((a * h).sum(1))


class TimeMajor(Base):
    def __init__(self):
        super().__init__(batch_first=False)

    def forward(self, text):
        h = self.rnn(self.emb(text))[0]
        a = torch.softmax(self.att(h), 0)
        self.seen = a[:, 0, 0]
        return self.fc((a * h).sum(0)), a


class PackedAndRenormalised(Base):
    def forward(self, ids, lengths):
        packed = pack_padded_sequence(self.emb(ids), lengths, batch_first=True, enforce_sorted=False)
        h = pad_packed_sequence(self.rnn(packed)[0], batch_first=True)[0]
        a = F.softmax(self.att(h).squeeze(2), dim=-1) * (torch.arange(ids.size(1)) < lengths[:, None])
        a = a.div(a.sum(-1, keepdim=True))
        self.seen = a[0]
        return self.fc(torch.bmm(a.unsqueeze(1), h).squeeze(1)), a


class SortsItsBatch(Base):
    def forward(self, ids, lengths):
        order = torch.tensor(np.argsort(lengths.numpy())[::-1].copy())
        return self.pool(ids[order])[order.argsort()]


class WithQuestion(Base):
    def __init__(self):
        super().__init__(outputs=3)
        self.ask = nn.Linear(12, 16)

    def forward(self, ids, lengths, question):
        h = self.rnn(self.emb(ids))[0]
        q = self.ask(self.emb(question))
        q = (q.sum(-1, keepdim=True).softmax(1) * q).sum(1)
        scores = torch.einsum("bld,bd->bl", h, q).masked_fill(torch.arange(ids.size(1)) >= lengths[:, None], -1e9)
        a = scores.softmax(-1)
        self.seen = a[0]
        return self.fc(torch.einsum("bl,bld->bd", a, h))


class MultiheadPooling(Base):
    def __init__(self):
        super().__init__()
        self.query = nn.Parameter(torch.randn(1, 1, 16) * 5)
        self.mha = nn.MultiheadAttention(16, 4)

    def forward(self, ids):
        h = self.rnn(self.emb(ids))[0].transpose(0, 1)
        pooled, weights = self.mha(self.query.expand(1, ids.size(0), 16), h, h)
        self.seen = weights[0, 0]
        return self.fc(pooled[0])


class EncoderLayers(Base):
    def __init__(self):
        super().__init__()
        self.emb = nn.Embedding(len(WORDS), 16)
        layer = nn.TransformerEncoderLayer(16, 2, 24, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)

    def forward(self, ids):
        return self.fc(self.encoder(self.emb(ids)).mean(1))

    def own_weights(self, ids):
        x = self.encoder.layers[0](self.emb(ids))
        return self.encoder.layers[1].self_attn(x, x, x)[1][0].mean(0)


class OneLogit(Base):
    def __init__(self):
        super().__init__(outputs=1)

    def forward(self, ids):
        return self.pool(ids).squeeze()


class OneProbability(OneLogit):
    def forward(self, ids):
        return torch.sigmoid(self.pool(ids))


class Probabilities(Base):
    def forward(self, ids):
        return F.softmax(self.pool(ids), dim=1)


class LogProbabilities(Base):
    def forward(self, ids):
        return {"logits": F.log_softmax(self.pool(ids), dim=1)}


class DropoutLeftOn(Base):
    def forward(self, ids):
        return F.dropout(self.pool(ids), 0.5)

    def reference(self, ids):
        return self.pool(ids)


class FixedBatch(Base):
    batch_size = 5

    def forward(self, ids):
        state = (torch.zeros(2, self.batch_size, 8), torch.zeros(2, self.batch_size, 8))
        h = self.rnn(self.emb(ids), state)[0]
        a = F.softmax(self.att(h), dim=1)
        self.seen = a[0, :, 0]
        return self.fc((a * h).sum(1))

    def reference(self, ids):
        return self(ids.expand(5, -1))[:1]


class OneAtATime(Base):
    def forward(self, ids):
        h = self.rnn(self.emb(ids.view(1, -1)))[0][0]
        self.seen = a = F.softmax(self.att(h).view(-1), dim=0)
        return self.fc(a @ h)


class SqueezesItsBatch(Base):
    def forward(self, ids):
        h = self.rnn(self.emb(ids))[0]
        a = F.softmax(self.att(h).view(ids.shape).squeeze(0), dim=1)
        self.seen = a[0]
        return self.fc((a.unsqueeze(2) * h).sum(1))

    def reference(self, ids):
        return self(ids.expand(2, -1))[:1]


class MasksPadding(Base):
    def forward(self, ids):
        h = self.rnn(self.emb(ids))[0]
        a = self.att(h).squeeze(-1).masked_fill_(ids == 0, float("-inf")).softmax(-1)
        self.seen = a[0]
        return self.fc((a[..., None] * h).sum(1))


class SeveralHops(Base):
    def __init__(self):
        super().__init__()
        self.att, self.fc = nn.Linear(16, 3), nn.Linear(48, 2)

    def forward(self, ids):
        h = self.rnn(self.emb(ids))[0]
        a = F.softmax(self.att(h).transpose(1, 2) * 10, dim=2)
        self.seen = a[0].mean(0)
        return self.fc((a @ h).flatten(1)) * 20, a


class TwoEmbeddings(Base):
    def __init__(self):
        super().__init__()
        self.emb, self.static = nn.Embedding(len(WORDS), 5), nn.Embedding(len(WORDS), 7)

    def forward(self, ids):
        h = self.rnn(torch.cat([self.emb(ids), self.static.weight[ids]], -1))[0]
        a = F.softmax(self.att(h), dim=1)
        self.seen = a[0, :, 0]
        return self.fc((a * h).sum(1))


class Sentences(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.score, self.out = nn.Embedding(len(WORDS), 8), nn.Linear(8, 1), nn.Linear(8, 2)

    def forward(self, ids):
        states = self.embed(ids)
        for level in (2, 1):
            states = (self.score(states).softmax(level) * states).sum(level)
        return self.out(states)


class BertClassifier(nn.Module):
    def __init__(self, pooling, frozen=False):
        super().__init__()
        self.bert = tiny.model("bert").bert
        self.bert.set_attn_implementation("sdpa")
        self.fc = nn.Linear(32, 2)
        self.pooling, self.frozen = pooling, frozen

    def forward(self, input_ids, attention_mask):
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.frozen):
            states = self.bert(input_ids, attention_mask=attention_mask).last_hidden_state
        if self.pooling == "first":
            return self.fc(states[:, 0])
        mask = attention_mask.unsqueeze(-1).float()
        return self.fc((states * (mask / mask.sum(1, keepdim=True))).sum(1))
