"""torch.ops.ccv: the kernels, their shapes, and vmap.

torch.library.custom_op would say this in fewer words, but it drops a tangent in
silence, and its first call imports the compiler, which takes seconds.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ccv import _gradients, _native

_library = torch.library.Library("ccv", "FRAGMENT")


def _varlen_causal_conv(
    input: Tensor,
    weight: Tensor,
    cumulative_sequence_length: Tensor | None,
    bias: Tensor | None,
    initial_state: Tensor,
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


# Shapes. The dispatcher leaves out trailing arguments that have their defaults.


def count_sequences(input: Tensor, offsets: Tensor | None, length: int) -> int:
    if offsets is not None:
        return offsets.numel() - 1
    # torch._check_value would import SymPy, which takes a second.
    if length <= 0:
        raise ValueError("C3: expected offsets or a length")
    return input.shape[0] // length


def _check_devices(arguments: tuple[Any, ...]) -> None:
    """One operand on the meta device is enough to bring a call here."""
    devices = {str(value.device) for value in arguments if isinstance(value, Tensor)}
    if len(devices) > 1:
        raise ValueError(
            f"memory: expected tensors on one device, found {sorted(devices)}"
        )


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


def _mend_compiler() -> None:
    # In PyTorch 2.11, torch.compiler.is_compiling is false here.
    if torch._guards.TracingContext.try_get() is not None:
        from ccv import _inductor  # noqa: F401


def _shape_varlen(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    _check_devices(arguments)
    input, _, offsets, _, state = arguments[:5]
    output, update = _shape_results(input, offsets, *arguments[8:10])
    return output, input.new_empty(state.shape), update


def _shape_pooled(*arguments: Any) -> tuple[Tensor, Tensor]:
    _check_devices(arguments)
    _mend_compiler()
    return _shape_results(arguments[0], arguments[2], *arguments[11:13])


def _shape_commit(*arguments: Any) -> None:
    _check_devices(arguments)
    _mend_compiler()


def _call_for_each(
    op: Any, pool: int | None, info: Any, dims: tuple[int | None, ...], *arguments: Any
) -> tuple[Any, Any]:
    """The rule for vmap."""
    if pool is not None and dims[pool] is None:
        raise ValueError("state_pool: under vmap, expected a pool for each element")

    def call(element: int) -> Any:
        pairs = zip(arguments, dims, strict=True)
        return op(*(a if dim is None else a.select(dim, element) for a, dim in pairs))

    results = [call(element) for element in range(info.batch_size)]
    if not op._schema.returns:
        return None, None
    if not results:
        raise ValueError("vmap: expected a batch that is not empty")
    return tuple(map(torch.stack, zip(*results, strict=True))), 0


def _call_without_negation(op: Any, pool: int, *arguments: Any) -> Any:
    """PyTorch's own rule takes an op that writes an argument to return it."""
    resolved = [a.resolve_neg() if isinstance(a, Tensor) else a for a in arguments]
    results = op(*resolved)
    if arguments[pool].is_neg():
        arguments[pool].copy_(resolved[pool])
    return results


def _define(
    kernel: Callable[..., Any], shape: Callable[..., Any]
) -> tuple[Any, _native.Op]:
    name = kernel.__name__.lstrip("_")
    parameters = [key for key in kernel.__annotations__ if key != "return"]
    written = [key for key in parameters if key == "state_pool"]
    pool = parameters.index("state_pool") if written else None
    schema = torch.library.infer_schema(kernel, mutates_args=written, op_name=name)
    # The output's layout follows the input's, so a compiler has to keep that.
    tags = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides)
    _library.define(schema, tags=tags)

    op = getattr(torch.ops.ccv, name).default
    _library.impl(op, kernel, "CompositeExplicitAutograd")
    _library.impl(op, functools.partial(_gradients.call, op, pool), "Autograd")
    if pool is not None:
        _library.impl(
            op, functools.partial(_call_without_negation, op, pool), "Negative"
        )
    torch.library.register_fake(op, shape, lib=_library)
    rule = functools.partial(_call_for_each, op, pool)
    torch.library.register_vmap(op, rule, lib=_library)
    return op, _native.Op(name, parameters)


varlen_causal_conv, _VARLEN = _define(_varlen_causal_conv, _shape_varlen)
pooled_causal_conv, _POOLED = _define(_pooled_causal_conv, _shape_pooled)
commit_state, _COMMIT = _define(_commit_state, _shape_commit)
