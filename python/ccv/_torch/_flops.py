"""Importing this has FlopCounterMode count ccv's ops as it counts a convolution."""

import math
from typing import Any

import torch
from torch.utils.flop_counter import register_flop_formula

from ccv._torch import _custom_ops as ops


def _count_forward(input: torch.Size, weight: torch.Size, *_: Any, **__: Any) -> int:
    return 2 * math.prod(input) * weight[-1]


def _count_backward(*arguments: Any, **_: Any) -> int:
    wants_input, wants_weight = arguments[-4:-2]
    return int(wants_input + wants_weight) * _count_forward(*arguments)


for _op in (ops.varlen_causal_conv, ops.pooled_causal_conv, ops.packed_causal_conv):
    register_flop_formula(_op.overloadpacket)(_count_forward)
for _op in (ops.varlen_causal_conv_grad, ops.packed_causal_conv_grad):
    register_flop_formula(_op.overloadpacket)(_count_backward)
