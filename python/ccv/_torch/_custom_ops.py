"""torch.ops.ccv: the kernels and their shapes.

torch.library.custom_op would say this in fewer words, but it drops a tangent in
silence, and its first call imports the compiler, which takes seconds.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.module_tracker import ModuleTracker

from ccv import _native, _ops
from ccv._torch import (
    _backward,
    _compiler,
    _derivatives,
    _gradients,
    _onnx_export,
    _runs,
    _second_derivatives,
    _transforms,
)
from ccv._torch._derivatives import Call
from ccv._torch._private import FunctionalTensorMode
from ccv._torch._schemas import PublicOp
from ccv._torch._sizes import count_sequences, measure_history

_library = torch.library.Library("ccv", "FRAGMENT")

_PACKED = _native.Op(
    "pooled_causal_conv",
    [
        "input", "weight", "cumulative_sequence_length", "bias", "state_pool", "slots",
        "write_slots", "padding", "activation", "dilation",
    ],
)  # fmt: skip


def _keep_wanted(
    gradients: tuple[Tensor, ...], wants: tuple[bool, ...]
) -> list[Tensor | None]:
    pairs = zip(gradients, wants, strict=True)
    return [gradient if is_wanted else None for gradient, is_wanted in pairs]


def _lies_transposed(tokens: Tensor) -> bool:
    """As in Invocation::allocateResults."""
    return tokens.stride(-2) == 1 and tokens.stride(-1) > 1


def _varlen_causal_conv_grad(
    input: Tensor,
    weight: Tensor,
    cumulative_sequence_length: Tensor | None,
    bias: Tensor | None,
    initial_state: Tensor | None,
    output_grad: Tensor | None,
    final_state_grad: Tensor | None,
    activation: str,
    dilation: int,
    tokens_per_sequence: int,
    wants_input: bool,
    wants_weight: bool,
    wants_bias: bool,
    wants_initial_state: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A gradient that is not wanted is empty."""
    wants = (wants_input, wants_weight, wants_bias, wants_initial_state)
    operands = (input, weight, bias, initial_state)
    gradients = _allocate_gradients(operands, wants, _lies_transposed(input))
    _backward.advise(gradients[0])
    arguments = (
        input, weight, cumulative_sequence_length, bias, initial_state,
        output_grad, final_state_grad, activation, dilation, tokens_per_sequence,
        *_keep_wanted(gradients, wants),
    )  # fmt: skip
    _backward.launch(arguments)
    return gradients


def _packed_causal_conv(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    seq_idx: Tensor,
    activation: str,
    dilation: int,
) -> Tensor:
    """Each run in `seq_idx` has no history and no final state, and so costs no memory.

    As an op, it may count the runs whatever records the call.
    """
    offsets, is_padding = _runs.find(seq_idx, can_count=seq_idx.is_cpu)
    # Every sequence reads one slot of zeros, and none writes it.
    zeros = input.new_zeros((1, input.shape[1], measure_history(weight, dilation)))
    slots = torch.zeros_like(offsets[1:])
    arguments = (
        input, weight, offsets, bias, zeros, slots, slots - 1, is_padding,
        activation, dilation,
    )  # fmt: skip
    output: Tensor = _PACKED.call_directly(arguments)[0]
    return output


def _packed_causal_conv_grad(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    seq_idx: Tensor,
    output_grad: Tensor,
    activation: str,
    dilation: int,
    wants_input: bool,
    wants_weight: bool,
    wants_bias: bool,
    wants_initial_state: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """It has the results of the other gradient, though there is no state."""
    wants = (wants_input, wants_weight, wants_bias, False)
    operands = (input, weight, bias, None)
    gradients = _allocate_gradients(operands, wants, _lies_transposed(input))
    _backward.advise(gradients[0])
    offsets, is_padding = _runs.find(seq_idx, can_count=seq_idx.is_cpu)
    arguments = (
        input, weight, offsets, bias, None, output_grad, None, activation, dilation, 0,
        *_keep_wanted(gradients, wants),
    )  # fmt: skip
    _backward.launch(arguments, is_padding)
    return gradients


def _preserve_state(state: Tensor, destination: Tensor) -> Tensor:
    """Copies `state` for the backward pass, since `destination` may be the same.

    As an op, it also notices when a compiled graph is run again by a checkpoint.
    """
    is_in_backward = ModuleTracker().is_bw
    if is_in_backward and state.numel() and state.data_ptr() == destination.data_ptr():
        raise RuntimeError(
            "final_state: activation checkpointing would update the state in place "
            "twice, so let the call return a new one"
        )
    return state.clone(memory_format=torch.contiguous_format)


# Shapes. A `Call` has all of an op's arguments by name.


def _trace(op: Any, shape: Callable[[Call], Any], *arguments: Any) -> Any:
    """The kernel for fake and meta tensors. One of those is enough to get here."""
    devices = {str(value.device) for value in arguments if isinstance(value, Tensor)}
    if len(devices) > 1:
        raise ValueError(
            f"memory: expected tensors on one device, found {sorted(devices)}"
        )
    _compiler.prepare()
    return shape(_gradients.name_arguments(op, arguments))


def _is_transposed(tokens: Tensor) -> bool:
    """As _lies_transposed, for symbolic strides too."""
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    rows, columns = tokens.stride()[-2:]
    return guard_or_false(rows == 1) and not guard_or_false(columns <= 1)


def _allocate_tokens(like: Tensor, is_transposed: bool) -> Tensor:
    if is_transposed:
        length, channels = like.shape[-2:]
        strides = (length * channels, 1, length)[-like.dim() :]
        return like.new_empty_strided(like.shape, strides)
    return like.new_empty(like.shape)


def _shape_results(call: Call) -> tuple[Tensor, Tensor]:
    input = call["input"]
    offsets, length = call["cumulative_sequence_length"], call["tokens_per_sequence"]
    torch._check_value(
        input.dim() == 2 or (input.dim() == 3 and offsets is None),
        lambda: "C1: input: expected shape [N, C]",
    )
    sequences = count_sequences(input, offsets, length)
    update = input.new_empty(
        (sequences, call["state_update_capacity"], input.shape[-1])
    )
    return _allocate_tokens(input, _is_transposed(input)), update


def _shape_varlen(call: Call) -> tuple[Tensor, Tensor, Tensor]:
    output, update = _shape_results(call)
    if call["initial_state"] is not None:
        return output, output.new_empty(call["initial_state"].shape), update
    history = measure_history(call["weight"], call["dilation"])
    return output, output.new_empty((*update.shape[::2], history)), update


def _allocate_gradients(
    operands: tuple[Any, ...], wants: tuple[bool, ...], is_transposed: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    input = operands[0]
    weight, bias, state = (
        operand.new_empty(operand.shape) if is_wanted else input.new_empty(0)
        for operand, is_wanted in zip(operands[1:], wants[1:], strict=True)
    )
    tokens = _allocate_tokens(input, is_transposed) if wants[0] else input.new_empty(0)
    return tokens, weight, bias, state


def _shape_grad(call: Call) -> tuple[Tensor, ...]:
    names = _derivatives.OPERANDS
    return _allocate_gradients(
        tuple(call.get(name) for name in names),
        tuple(call[f"wants_{name}"] for name in names),
        _is_transposed(call["input"]),
    )


def _shape_packed(call: Call) -> Tensor:
    return _shape_results(_POOLED.defaults | call | {"tokens_per_sequence": 1})[0]


def _shape_preserved(call: Call) -> Any:
    return call["state"].new_empty(call["state"].shape)


def _call_without_negation(op: Any, pool: int, *arguments: Any) -> Any:
    """PyTorch's own rule takes an op that writes an argument to return it."""
    resolved = [a.resolve_neg() if isinstance(a, Tensor) else a for a in arguments]
    results = op(*resolved)
    if arguments[pool].is_neg():
        arguments[pool].copy_(resolved[pool])
    return results


def _define(
    name: str,
    kernel: Callable[..., Any],
    shape: Callable[[Call], Any],
    derivative: _gradients.Derivative | None = None,
) -> Any:
    if isinstance(kernel, PublicOp):
        schema, pool = kernel.schema, kernel.pool
    else:
        schema, pool = torch.library.infer_schema(kernel, mutates_args=()), None
    # The output's layout follows the input's, so a compiler has to keep that.
    tags = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides)
    _library.define(name + schema, tags=tags)

    op = getattr(torch.ops.ccv, name).default
    _library.impl(op, kernel, "CompositeExplicitAutograd")

    def record(*arguments: Any) -> Any:
        if op is varlen_causal_conv and _onnx_export.is_running():
            return _onnx_export.write_node(_gradients.name_arguments(op, arguments))
        return _gradients.call(op, pool, derivative, *arguments)

    _library.impl(op, record, "Autograd")
    if derivative is not None:
        _gradients.DIFFERENTIABLE[op] = kernel, derivative
    if pool is not None:
        _library.impl(
            op, functools.partial(_call_without_negation, op, pool), "Negative"
        )
    if pool is not None and FunctionalTensorMode is not None:
        write = functools.partial(_compiler.functionalize, pool)
        torch.library.register_torch_dispatch(
            op, FunctionalTensorMode, write, lib=_library
        )
    torch.library.register_fake(op, functools.partial(_trace, op, shape), lib=_library)
    _transforms.register(_library, op, pool, derivative)
    return op


_VARLEN = PublicOp(_ops.varlen_causal_conv)
_POOLED = PublicOp(_ops.pooled_causal_conv)

varlen_causal_conv = _define(
    "varlen_causal_conv", _VARLEN, _shape_varlen, _derivatives.derive_varlen
)
pooled_causal_conv = _define("pooled_causal_conv", _POOLED, _shape_results)
commit_state = _define("commit_state", PublicOp(_ops.commit_state), lambda _: None)
varlen_causal_conv_grad = _define(
    "_varlen_causal_conv_grad", _varlen_causal_conv_grad, _shape_grad,
    _second_derivatives.derive_gradient,
)  # fmt: skip
packed_causal_conv = _define(
    "_packed_causal_conv",
    _packed_causal_conv,
    _shape_packed,
    _derivatives.derive_packed,
)
packed_causal_conv_grad = _define(
    "_packed_causal_conv_grad", _packed_causal_conv_grad, _shape_grad
)
preserve_state = _define(
    "_preserve_state", _preserve_state, _shape_preserved, _derivatives.derive_preserved
)
