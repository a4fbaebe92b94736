"""A cheaper output layer for training: score a shortlist of tokens, not the whole vocabulary.

In a small model the output layer and its softmax are a third of the work, nearly all of it on tokens that
are not the answer. This is sampled softmax (Jean et al., 2015). Validation and translation score every token.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, softplus

from ..model import PAD_ID


class Shortlist(NamedTuple):
    """The tokens that one batch is scored against."""

    ids: Tensor  # (K,) ascending
    log_chances: Tensor  # (K,) how likely each was to be listed, had it not been the label in hand

    def summed_losses(self, out: nn.Linear, states: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """For states (rows, E) and labels (rows,): the loss to learn from, and the full one, estimated."""
        ids, log_chances = self.ids.to(labels.device), self.log_chances.to(labels.device)
        # A token that is listed one time in ten counts for ten. The labels too, or rare ones would gain.
        bias = (out.bias.index_select(0, ids) - log_chances).to(states)
        logits = linear(states, out.weight.index_select(0, ids), bias)
        places, real = torch.searchsorted(ids, labels), labels != PAD_ID
        losses = cross_entropy(logits, places, reduction="none").to(log_chances) * real
        # The odds against the label, without its own raise.
        log_odds = losses.detach() + torch.log(-torch.expm1(-losses.detach())) - log_chances[places]
        return losses.sum(), softplus(log_odds).sum()


def draw_shortlist(target: Tensor, frequencies: Tensor, extra: int) -> Shortlist:
    """Every token of `target`, and about `extra` at random. `frequencies` (V,) sum to 1."""
    V, order = len(frequencies), torch.rand(len(frequencies))
    order[target] = -1
    in_batch = int((order < 0).sum())
    unit = max(1, extra // 4)  # few sizes: in bfloat16, torch compiles a product for each shape that it meets
    size = min(V, round((in_batch + extra) / unit) * unit)
    ids = order.topk(size, largest=False).indices.sort().values
    share = (size - in_batch) / (V - in_batch) if size < V else 1.0
    absent_from_batch = torch.exp(-frequencies[ids] * (target != PAD_ID).sum())
    return Shortlist(ids, torch.log1p(-(1 - share) * absent_from_batch))
