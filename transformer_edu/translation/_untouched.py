"""Whether a model is the package's own Transformer, so that a faster arrangement may compute in its place."""

from functools import cache
from typing import Any

import torch
from torch import nn

from ..model import Seq2SeqModel


def is_untouched(model: Any) -> bool:
    if type(model) is not Seq2SeqModel or torch.is_autocast_enabled("cpu"):
        return False
    layers = model.arguments["num_encoder_layers"], model.arguments["num_decoder_layers"]
    return (
        _outline(model) == _usual_outline(*layers)
        and all(each.is_cpu and each.dtype == torch.float32 for each in model.parameters())
        and not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())
        and not (nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks)
    )


def _outline(model: nn.Module) -> list[object]:
    """The class of each module, the methods replaced on it, and the parameters' names. No sizes."""
    modules = [
        (path, type(module), [name for name, value in vars(module).items() if callable(value)])
        for path, module in model.named_modules()
    ]
    return [*modules, *(name for name, _ in model.named_parameters(remove_duplicate=False))]


@cache
def _usual_outline(encoder_layers: int, decoder_layers: int) -> list[object]:
    with torch.random.fork_rng(devices=[]):  # asking must not move the caller's random numbers on
        return _outline(Seq2SeqModel(1, 1, 1, 1, encoder_layers, decoder_layers, 1))
