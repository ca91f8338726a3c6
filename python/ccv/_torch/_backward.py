"""The gradient's kernel, which no public function calls."""

import math
from typing import Any

import torch
from torch import Tensor

from ccv import _native
from ccv._torch._sizes import count_sequences

_GRAD = _native.Op(
    "varlen_causal_conv_grad",
    [
        "input", "weight", "cumulative_sequence_length", "bias", "initial_state",
        "output_grad", "final_state_grad", "activation", "dilation",
        "tokens_per_sequence",
        "input_grad", "weight_grad", "bias_grad", "initial_state_grad", "scratch",
        "padding",
    ],
)  # fmt: skip


def advise(batch: Tensor | None) -> None:
    """Spares a new result most of its page faults, as _native does for its own."""
    if batch is not None and batch.is_cpu:
        _native.advise_huge_pages(batch.data_ptr(), batch.nbytes)


def launch(arguments: tuple[Any, ...], padding: Tensor | None = None) -> None:
    """There is an argument for each of those parameters before the scratch."""
    input, weight, offsets, *others = arguments
    tokens, channels = math.prod(input.shape[:-1]), input.shape[-1]
    sequences = count_sequences(input, offsets, others[6])
    floats = _native.count_scratch(tokens, sequences, channels, weight.shape[-1])
    scratch = torch.empty(floats, dtype=torch.float32, device=input.device)
    _GRAD.call_directly((*arguments, scratch, padding))
