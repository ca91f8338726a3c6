"""The usual training call, with the least Python that autograd allows.

That is a call on ordinary tensors with no destination, capture, gate, residual or
deltas. It has the results of the custom ops, whose wrappers take twice as long.
"""

import operator
from typing import Any

import torch
from torch import Tensor

from ccv import _native, _ops
from ccv._torch import _backward, _derivatives, _gradients

_NAMES = _ops.PARAMETERS["varlen_causal_conv"]
_OPERANDS = ("input", "weight", "cumulative_sequence_length", "bias", "initial_state")
_ATTRIBUTES = ("activation", "dilation", "tokens_per_sequence")


def _select(names: Any) -> Any:
    return operator.itemgetter(*map(_NAMES.index, names))


_get_operands, _get_attributes = _select(_OPERANDS), _select(_ATTRIBUTES)
_get_other_operands = _select(
    name for name in _NAMES if name in _native.describe_operands().keys() - _OPERANDS
)
_get_capacity = _select(["state_update_capacity"])
_KERNEL = _native.Op("varlen_causal_conv", _NAMES)


class _VarlenCausalConv(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, arguments: tuple[Any, ...], *operands: Tensor | None) -> Any:
        results = _KERNEL.call_directly(arguments)
        _gradients.save_tensors(ctx, operands)
        ctx.attributes = _get_attributes(arguments)
        _, wants_input, _, _, _, wants_state = ctx.needs_input_grad
        if not (wants_input or wants_state):
            ctx.mark_non_differentiable(*results[1:])
        return results

    @staticmethod
    def backward(ctx: Any, *result_grads: Tensor | None) -> Any:
        output_grad, state_grad, _ = result_grads
        if output_grad is None and state_grad is None:
            return (None,) * 6
        operands, (activation, *attributes) = ctx.saved_tensors, ctx.attributes
        arguments = (*operands, output_grad, state_grad, activation, *attributes)
        needs = ctx.needs_input_grad[1:]
        if _gradients.can_skip_dispatcher(arguments) and not torch.is_grad_enabled():
            pairs = zip(operands, needs, strict=True)
            found = [torch.empty_like(t) if need else None for t, need in pairs]
            _backward.advise(found[0])
            _backward.launch((*arguments, *found[:2], *found[3:]))
            return None, *found
        values = (*operands, activation or "none", *attributes)
        call = dict(zip(_OPERANDS + _ATTRIBUTES, values, strict=True))
        wanted = {name for name, need in zip(_OPERANDS, needs, strict=True) if need}
        gradients = _derivatives.derive_plain(call, wanted, output_grad, state_grad)
        return None, *map(gradients.get, _OPERANDS)


def convolve(arguments: tuple[Any, ...]) -> tuple[Tensor, ...] | None:
    """Returns None for any other call."""
    if not _gradients.can_skip_dispatcher(arguments) or _get_capacity(arguments) != 0:
        return None
    for operand in _get_other_operands(arguments):
        if operand is not None:
            return None
    results: tuple[Tensor, ...] = _VarlenCausalConv.apply(
        arguments, *_get_operands(arguments)
    )
    return results
