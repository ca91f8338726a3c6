"""The three ops. docs/operator.md and docs/serving.md define them."""

import inspect
import sys
from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

from ccv import _native


class Array(Protocol):
    """A NumPy array, a PyTorch tensor or any other DLPack array."""

    def __dlpack_device__(self) -> Any: ...


ArrayT = TypeVar("ArrayT", bound=Array)
Integers = Array | Sequence[int]
Table = Array | Sequence[Sequence[int]]
Flags = Array | Sequence[bool]


def _is_being_compiled() -> bool:
    """Whether torch.compile is tracing this call. It cannot look into _native."""
    return (
        "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()
    )


def varlen_causal_conv(
    input: ArrayT,
    weight: Array,
    cumulative_sequence_length: Integers | None,
    bias: Array | None,
    initial_state: Array | None,
    capture_count: Integers | None = None,
    *,
    activation: str | None = "none",
    dilation: int = 1,
    state_update_capacity: int = 0,
    tokens_per_sequence: int = 0,
    out: ArrayT | None = None,
    final_state: ArrayT | None = None,
    state_update: ArrayT | None = None,
    input_gate: Array | None = None,
    output_gate: Array | None = None,
    residual: Array | None = None,
    kernel_delta: Array | None = None,
    previous_mask: Array | None = None,
    group_size: int = 1,
    delta_offset: int = 0,
    tap_delta: Array | None = None,
) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Convolves packed sequences, and returns (output, final_state, state_update).

    `input` is [N, C], `weight` [C, 1, K] or [C, K], the offsets [B + 1], `bias` [C]
    and `initial_state` [B, C, (K - 1) * dilation], or None for zeros. Results that are
    not given are allocated. To update the state in place, pass it as `final_state` too.
    With `tokens_per_sequence`, all sequences have that length, and offsets are None.
    Without offsets, `input` may also be stacked as [B, L, C], and the output then is.

    The gates and `residual` are [N, C]. The samples are `input * input_gate`, and the
    output is `result * output_gate + residual`. `residual` may be `out`.

    `tap_delta`, of [N, C / group_size, K], is added to the weights token by token.
    `kernel_delta`, of [N, J, C / group_size], and `previous_mask`, of [N, 1], select
    the dynamic two-tap mode instead.
    """
    arguments = (
        input, weight, cumulative_sequence_length, bias, initial_state, capture_count,
        activation, dilation, state_update_capacity, tokens_per_sequence,
        out, final_state, state_update, input_gate, output_gate, residual,
        kernel_delta, previous_mask, group_size, delta_offset, tap_delta,
    )  # fmt: skip
    results: tuple[ArrayT, ArrayT, ArrayT] | None = None
    if not _is_being_compiled():
        results = NATIVE["varlen_causal_conv"].call(arguments)
    if results is None:
        from ccv._torch import _dispatch

        return _dispatch.varlen_causal_conv(arguments)  # type: ignore[return-value]
    return results


def pooled_causal_conv(
    input: ArrayT,
    weight: Array,
    cumulative_sequence_length: Integers | None,
    bias: Array | None,
    state_pool: Array,
    slots: Integers | None,
    capture_count: Integers | None = None,
    *,
    has_initial_state: Flags | None = None,
    write_slots: Integers | None = None,
    activation: str | None = "none",
    dilation: int = 1,
    state_update_capacity: int = 0,
    tokens_per_sequence: int = 0,
    out: ArrayT | None = None,
    state_update: ArrayT | None = None,
    input_gate: Array | None = None,
    output_gate: Array | None = None,
    residual: Array | None = None,
    state_layout: str = "shift",
    cursor: Integers | None = None,
    pad_slot: int | None = None,
    enable_pdl: bool = False,
    tap_delta: Array | None = None,
    group_size: int = 1,
    parents: Integers | None = None,
    snapshot_ends: Table | None = None,
    snapshot_slots: Table | None = None,
) -> tuple[ArrayT, ArrayT]:
    """Convolves with the states in a pool, and returns (output, state_update).

    Sequence b reads slot `slots[b]` of the [S, C, W] `state_pool`, and writes slot
    `write_slots[b]`, by default the same. A negative slot marks padding, and so does
    `pad_slot`. If `slots` is None, sequence b uses slot b. The rows of padding are
    zero, whatever the gates and `residual` hold.

    With a `state_layout` of "draft", `cursor[b]` is the number of tokens accepted from
    the last step, and with "ring" the number of tokens so far.

    With `parents`, of [N], each sequence is a tree: a token follows the one that its
    entry names, or for -1 the history.

    Slot `snapshot_slots[b, m]` gets the state after `snapshot_ends[b, m]` tokens of
    sequence b, unless it is negative.

    `enable_pdl` lets a GPU start the kernel early, and no result depends on it.
    """
    arguments = (
        input, weight, cumulative_sequence_length, bias, state_pool, slots,
        capture_count, has_initial_state, write_slots, activation, dilation,
        state_update_capacity, tokens_per_sequence, out, state_update,
        input_gate, output_gate, residual, state_layout, cursor, pad_slot, enable_pdl,
        tap_delta, group_size, parents, snapshot_ends, snapshot_slots,
    )  # fmt: skip
    results: tuple[ArrayT, ArrayT] | None = None
    if not _is_being_compiled():
        results = NATIVE["pooled_causal_conv"].call(arguments)
    if results is None:
        from ccv._torch import _dispatch

        return _dispatch.pooled_causal_conv(arguments)  # type: ignore[return-value]
    return results


def commit_state(
    state_pool: Array,
    slots: Integers,
    state_update: Array,
    accepted: Integers,
    *,
    has_initial_state: Flags | None = None,
    pad_slot: int | None = None,
    path: Table | None = None,
) -> None:
    """Appends `state_update[b, :accepted[b]]` to slot `slots[b]` of the pool.

    With `path`, of [B, U], it appends `state_update[b, path[b, :accepted[b]]]`.
    """
    arguments = (
        state_pool, slots, state_update, accepted, has_initial_state, pad_slot, path,
    )  # fmt: skip
    if _is_being_compiled() or NATIVE["commit_state"].call(arguments) is None:
        from ccv._torch import _dispatch

        _dispatch.commit_state(arguments)


# Each function above lists its `arguments` in this order.
PARAMETERS = {
    op.__name__: tuple(inspect.signature(op).parameters)
    for op in (varlen_causal_conv, pooled_causal_conv, commit_state)
}
NATIVE = {name: _native.Op(name, names) for name, names in PARAMETERS.items()}
