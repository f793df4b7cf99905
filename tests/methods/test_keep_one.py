import pytest
import torch
from support import scores

import auditor


def test_two_words_that_stand_in_for_each_other_both_get_their_due():
    values = torch.nn.Embedding.from_pretrained(torch.tensor([[0.0], [3.0], [2.0]]))
    vocab = {"<pad>": 0, "so": 0, "good": 1, "fine": 2}
    model = auditor.wrap(values, str.split, vocab, call=lambda net, ids: net(ids).amax(1), output="logits")
    report = auditor.audit(model, ["so good so fine"], methods="keep-one,loo", checks="erasure")
    assert scores(report, "keep-one", 1) == pytest.approx([0, 3, 0, 2])
    assert scores(report, "loo", 1) == pytest.approx([0, 1, 0, 0])
