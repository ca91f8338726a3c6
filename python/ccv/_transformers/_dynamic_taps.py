"""Inkling 2's dynamic convolution, as a call with `tap_delta`."""

from typing import Any

import torch
from torch import Tensor

from ccv import _ops
from ccv._transformers._model_functions import find_obstacle, find_package_keyword


def _fits(context: Tensor, weight: Tensor, deltas: Tensor) -> bool:
    return (
        deltas.dim() == 4
        and deltas.numel() > 0
        and deltas.shape[0] == context.shape[0]
        and deltas.shape[1] <= context.shape[2]
        and context.shape[1] % deltas.shape[2] == 0
        and deltas.shape[3] == weight.shape[1]
    )


def convolve(
    hidden_states: Tensor,
    static_weight: Tensor,
    dynamic_weights: Tensor,
    **keywords: Any,
) -> Tensor | str:
    """Takes [B, C, T], [K, C] and [B, L, groups, K], and returns [B, L, C] of f32.

    The last L of the T samples are the tokens. The model's taps are newest first.
    """
    weight = static_weight.float().flip(0).t()
    if reason := find_package_keyword(keywords) or find_obstacle(
        hidden_states, None, weight, None, None, dynamic_weights
    ):
        return reason
    if not _fits(hidden_states, weight, dynamic_weights):
        return "ccv lacks its types or shapes"

    _, length, groups, taps = dynamic_weights.shape
    context, state = hidden_states.float(), None
    if (num_old := context.shape[2] - length) > 0:
        # A negative amount drops the samples that no tap reaches.
        state = torch.nn.functional.pad(context[..., :num_old], (taps - 1 - num_old, 0))
    return _ops.varlen_causal_conv(
        context[..., num_old:].mT.contiguous(), weight, None, None, state,
        tap_delta=dynamic_weights.float().flip(-1).flatten(0, 1),
        group_size=context.shape[1] // groups,
    )[0]  # fmt: skip
