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

from ccv import (
    _compiler,
    _derivatives,
    _gradients,
    _native,
    _onnx_export,
    _runs,
    _second_derivatives,
    _transforms,
)
from ccv._private import FunctionalTensorMode

_library = torch.library.Library("ccv", "FRAGMENT")


def _varlen_causal_conv(
    input: Tensor,
    weight: Tensor,
    cumulative_sequence_length: Tensor | None,
    bias: Tensor | None,
    initial_state: Tensor | None,
    capture_count: Tensor | None = None,
    activation: str = "none",
    dilation: int = 1,
    state_update_capacity: int = 0,
    tokens_per_sequence: int = 0,
    input_gate: Tensor | None = None,
    output_gate: Tensor | None = None,
    residual: Tensor | None = None,
    kernel_delta: Tensor | None = None,
    previous_mask: Tensor | None = None,
    group_size: int = 1,
    delta_offset: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    arguments = (
        input, weight, cumulative_sequence_length, bias, initial_state, capture_count,
        activation, dilation, state_update_capacity, tokens_per_sequence,
        input_gate, output_gate, residual,
        kernel_delta, previous_mask, group_size, delta_offset,
    )  # fmt: skip
    output, final_state, state_update = _VARLEN.call_directly(arguments)
    return output, final_state, state_update


def _pooled_causal_conv(
    input: Tensor,
    weight: Tensor,
    cumulative_sequence_length: Tensor | None,
    bias: Tensor | None,
    state_pool: Tensor,
    slots: Tensor | None,
    capture_count: Tensor | None = None,
    has_initial_state: Tensor | None = None,
    write_slots: Tensor | None = None,
    activation: str = "none",
    dilation: int = 1,
    state_update_capacity: int = 0,
    tokens_per_sequence: int = 0,
    input_gate: Tensor | None = None,
    output_gate: Tensor | None = None,
    residual: Tensor | None = None,
    state_layout: str = "shift",
    cursor: Tensor | None = None,
    pad_slot: int | None = None,
) -> tuple[Tensor, Tensor]:
    arguments = (
        input, weight, cumulative_sequence_length, bias, state_pool, slots,
        capture_count, has_initial_state, write_slots, activation, dilation,
        state_update_capacity, tokens_per_sequence, input_gate, output_gate, residual,
        state_layout, cursor, pad_slot,
    )  # fmt: skip
    output, state_update = _POOLED.call_directly(arguments)
    return output, state_update


def _commit_state(
    state_pool: Tensor,
    slots: Tensor,
    state_update: Tensor,
    accepted: Tensor,
    has_initial_state: Tensor | None = None,
    pad_slot: int | None = None,
) -> None:
    arguments = (state_pool, slots, state_update, accepted, has_initial_state, pad_slot)
    _COMMIT.call_directly(arguments)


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
    gradients = _allocate_gradients((input, weight, bias, initial_state), wants)
    (tokens, channels), taps = input.shape, weight.shape[-1]
    sequences = count_sequences(input, cumulative_sequence_length, tokens_per_sequence)
    floats = _native.count_scratch(tokens, sequences, channels, taps)
    if initial_state is None:
        # There may be a sequence for each token, so they share their zeros.
        zeros = input.new_zeros((1, channels, measure_history(weight, dilation)))
        initial_state = zeros.expand(sequences, -1, -1)
    pairs = zip(gradients, wants, strict=True)
    arguments = (
        input, weight, cumulative_sequence_length, bias, initial_state,
        output_grad, final_state_grad, activation, dilation, tokens_per_sequence,
        *(gradient if is_wanted else None for gradient, is_wanted in pairs),
        input.new_empty(floats, dtype=torch.float32),
    )  # fmt: skip
    _GRAD.call_directly(arguments)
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
    offsets, slots = _runs.find(seq_idx, can_count=seq_idx.is_cpu)
    # Every sequence reads one slot of zeros, and none writes it.
    zeros = input.new_zeros((1, input.shape[1], measure_history(weight, dilation)))
    return _pooled_causal_conv(
        input, weight, offsets, bias, zeros, slots,
        write_slots=torch.full_like(slots, -1),
        activation=activation, dilation=dilation,
    )[0]  # fmt: skip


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


# Shapes. The dispatcher leaves out trailing arguments that have their defaults.


def count_sequences(input: Tensor, offsets: Tensor | None, length: int) -> int:
    if offsets is not None:
        return offsets.numel() - 1
    # torch._check_value would import SymPy, which takes a second.
    if length <= 0:
        raise ValueError("C3: expected offsets or a length")
    return input.shape[0] // length


def measure_history(weight: Tensor, dilation: int) -> int:
    return max((weight.shape[-1] - 1) * dilation, 0)


def _trace(shape: Callable[..., Any], *arguments: Any) -> Any:
    """The kernel for fake and meta tensors. One of those is enough to get here."""
    devices = {str(value.device) for value in arguments if isinstance(value, Tensor)}
    if len(devices) > 1:
        raise ValueError(
            f"memory: expected tensors on one device, found {sorted(devices)}"
        )
    _compiler.prepare()
    return shape(*arguments)


def _shape_results(
    input: Tensor, offsets: Tensor | None, capacity: int = 0, length: int = 0
) -> tuple[Tensor, Tensor]:
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    torch._check_value(input.dim() == 2, lambda: "C1: input: expected shape [N, C]")
    captured = (count_sequences(input, offsets, length), capacity, input.shape[1])
    update = input.new_empty(captured)
    # As in Invocation::allocateResults.
    rows, columns = input.stride()
    if guard_or_false(rows == 1) and not guard_or_false(columns <= 1):
        return input.new_empty_strided(input.shape, (1, input.shape[0])), update
    return input.new_empty(input.shape), update


def _shape_varlen(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    input, weight, offsets, _, state = arguments[:5]
    output, update = _shape_results(input, offsets, *arguments[8:10])
    if state is not None:
        return output, input.new_empty(state.shape), update
    history = measure_history(weight, arguments[7] if len(arguments) > 7 else 1)
    return output, input.new_empty((update.shape[0], input.shape[1], history)), update


def _shape_pooled(*arguments: Any) -> tuple[Tensor, Tensor]:
    return _shape_results(arguments[0], arguments[2], *arguments[11:13])


def _allocate_gradients(
    operands: tuple[Any, ...], wants: tuple[bool, ...]
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    input, weight, bias, state = (
        operand.new_empty(operand.shape) if is_wanted else operands[0].new_empty(0)
        for operand, is_wanted in zip(operands, wants, strict=True)
    )
    return input, weight, bias, state


def _shape_grad(*arguments: Any) -> tuple[Tensor, ...]:
    input, weight, _, bias, state = arguments[:5]
    return _allocate_gradients((input, weight, bias, state), arguments[-4:])


def _shape_packed(*arguments: Any) -> Tensor:
    return _shape_results(arguments[0], None, length=1)[0]


def _shape_preserved(state: Tensor, destination: Tensor) -> Tensor:
    return state.new_empty(state.shape)


def _call_without_negation(op: Any, pool: int, *arguments: Any) -> Any:
    """PyTorch's own rule takes an op that writes an argument to return it."""
    resolved = [a.resolve_neg() if isinstance(a, Tensor) else a for a in arguments]
    results = op(*resolved)
    if arguments[pool].is_neg():
        arguments[pool].copy_(resolved[pool])
    return results


def _list_parameters(kernel: Callable[..., Any]) -> list[str]:
    return [key for key in kernel.__annotations__ if key != "return"]


def _define(
    name: str,
    kernel: Callable[..., Any],
    shape: Callable[..., Any],
    derivative: _gradients.Derivative | None = None,
) -> Any:
    parameters = _list_parameters(kernel)
    written = [key for key in parameters if key == "state_pool"]
    pool = parameters.index("state_pool") if written else None
    schema = torch.library.infer_schema(kernel, mutates_args=written, op_name=name)
    # The output's layout follows the input's, so a compiler has to keep that.
    tags = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides)
    _library.define(schema, tags=tags)

    op = getattr(torch.ops.ccv, name).default
    _library.impl(op, kernel, "CompositeExplicitAutograd")

    def record(*arguments: Any) -> Any:
        if op is varlen_causal_conv and _onnx_export.is_running():
            return _onnx_export.write_node(*arguments)
        return _gradients.call(op, pool, derivative, *arguments)

    _library.impl(op, record, "Autograd")
    if pool is not None:
        _library.impl(
            op, functools.partial(_call_without_negation, op, pool), "Negative"
        )
    if pool is not None and FunctionalTensorMode is not None:
        write = functools.partial(_compiler.functionalize, pool)
        torch.library.register_torch_dispatch(
            op, FunctionalTensorMode, write, lib=_library
        )
    torch.library.register_fake(op, functools.partial(_trace, shape), lib=_library)
    _transforms.register(_library, op, pool, derivative)
    return op


varlen_causal_conv = _define(
    "varlen_causal_conv", _varlen_causal_conv, _shape_varlen, _derivatives.derive_varlen
)
pooled_causal_conv = _define("pooled_causal_conv", _pooled_causal_conv, _shape_pooled)
commit_state = _define("commit_state", _commit_state, lambda *_: None)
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
preserve_state = _define(
    "_preserve_state", _preserve_state, _shape_preserved, _derivatives.derive_preserved
)

_VARLEN = _native.Op("varlen_causal_conv", _list_parameters(_varlen_causal_conv))
_POOLED = _native.Op("pooled_causal_conv", _list_parameters(_pooled_causal_conv))
_COMMIT = _native.Op("commit_state", _list_parameters(_commit_state))
_GRAD = _native.Op(
    "varlen_causal_conv_grad",
    _list_parameters(_varlen_causal_conv_grad)[:-4]
    + ["input_grad", "weight_grad", "bias_grad", "initial_state_grad", "scratch"],
)
