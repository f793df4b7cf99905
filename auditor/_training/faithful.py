"""The loss behind `--faithful`: taking the attention off some words must do what deleting them does.

An encoder that mixes words can carry a word's evidence in other words' states, where the weight on that word has
no hold on it. This loss charges for such evidence, so each state comes to speak for its own word.
"""

import torch
from torch import Tensor

from auditor._nets.pooled import PAD, PooledClassifier


def draw_kept(present: Tensor) -> Tensor:
    """For each row, flags on a random share of the words that are `present`, and on at least one."""
    draws = torch.rand(present.shape, device=present.device).masked_fill(~present, 2)
    shares = torch.rand(len(present), 1, device=present.device)
    return present & (draws <= shares.maximum(draws.amin(1, keepdim=True)))


def disagreement(withdrawn: Tensor, deleted: Tensor, exclusive: bool = True) -> Tensor:
    """Between two `[rows, outputs]` of logits. For two classes, half the squared gap in log-odds."""
    gap = withdrawn - deleted
    if exclusive and gap.shape[1] > 1:  # what is added to every class changes nothing
        return 2 * gap.var(1, correction=0).mean()
    return gap.square().mean() / 2


def logits_and_penalty(net: PooledClassifier, ids: Tensor, present: Tensor, *pair: Tensor) -> tuple[Tensor, Tensor]:
    scores, states, query = net.scored(ids, present, *pair)
    kept = draw_kept(present)
    kept_first = (~kept).byte().argsort(dim=1, stable=True)
    deleted = net(ids.masked_fill(~kept, PAD).gather(1, kept_first), kept.gather(1, kept_first), *pair)
    withdrawn = net.read_out(scores.masked_fill(~kept, -torch.inf), states, query)
    return net.read_out(scores, states, query), disagreement(withdrawn, deleted)
