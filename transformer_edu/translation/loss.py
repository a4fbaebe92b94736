"""Cross-entropy under teacher forcing, in which every real token counts the same."""

import math
from collections.abc import Iterable, Sequence
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..model import PAD_ID, TranslationModel
from ..text import shift_right
from ._shortlist import Shortlist
from ._stand_in import StandIn
from ._workers import share_out

# A larger batch goes through the model in several passes, whose gradients add up.
_TOKENS_PER_PASS = 4096


def summed_loss(model: TranslationModel, source: Tensor, target: Tensor) -> Tensor:
    """A sum, not a mean: means of batches that differ in size cannot be averaged."""
    device = next(model.parameters()).device
    source, target = source.to(device), target.to(device)
    logits = model.teacher_forced(source, shift_right(target))  # (T, N, V)
    return cross_entropy(logits.flatten(0, 1), target.T.flatten(), ignore_index=PAD_ID, reduction="sum")


def accumulate_gradients(
    model: TranslationModel,
    source: Tensor,
    target: Tensor,
    shortlist: Shortlist | None = None,
    workers: int = 1,
    stand_in: StandIn | None = None,
) -> float:
    """Add the gradient of the batch's loss per token to the parameters, and return that loss.

    Each of the `workers` takes some of the sentences. With dropout use one: they would race for the random
    numbers, and no run could be repeated. A `stand_in` computes in the model's place, and has no such race.
    """
    receivers = [parameter for parameter in model.parameters() if parameter.requires_grad]
    model = cast(TranslationModel, stand_in or model)
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    tokens = int((target != PAD_ID).sum())

    def one_pass(rows: slice) -> tuple[float, Sequence[Tensor]]:
        source_part, target_part = (ids[rows].to(parameters[0].device) for ids in (source, target))
        if shortlist is None:
            loss = reported = summed_loss(model, source_part, target_part)
        else:
            states = model.final_states(source_part, shift_right(target_part))  # (T, N, E)
            loss, reported = shortlist.summed_losses(model.out, states.flatten(0, 1), target_part.T.flatten())
        return reported.item() / tokens, torch.autograd.grad(loss / tokens, parameters)

    most_rows = max(1, 2 * _TOKENS_PER_PASS // (source.shape[1] + target.shape[1]))
    size = min(most_rows, math.ceil(len(source) / workers))
    parts = [slice(start, start + size) for start in range(0, len(source), size)]
    total = 0.0
    for loss, gradients in share_out(one_pass, parts, workers):
        total += loss
        for parameter, gradient in zip(receivers, gradients, strict=True):
            if parameter.grad is None:
                parameter.grad = gradient.to(parameter, copy=True)
            else:
                parameter.grad += gradient
    return total


@torch.no_grad()
def mean_loss(model: TranslationModel, batches: Iterable[tuple[Tensor, Tensor]]) -> float:
    total, tokens = 0.0, 0
    for source, target in batches:
        total += summed_loss(model, source, target).item()
        tokens += int((target != PAD_ID).sum())
    return total / tokens
