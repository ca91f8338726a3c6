"""vLLM's two convolutions. docs/vllm.md says where they differ from its own."""

import torch
from torch import Tensor

from ccv._ops import pooled_causal_conv
from ccv._torch._conversions import match_types, to_int32
from ccv._vllm._arguments import (
    check_max_query_len,
    choose_destination,
    count_sequences,
    cut_history,
    name_activation,
    round_to_cache,
    take_rows,
    take_slots,
)

__all__ = ["causal_conv1d_fn", "causal_conv1d_update"]


def causal_conv1d_fn(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    conv_states: Tensor,
    query_start_loc: Tensor,
    cache_indices: Tensor | None = None,
    has_initial_state: Tensor | None = None,
    activation: bool | str | None = "silu",
    pad_slot_id: int | None = -1,
    null_block_id: int | None = 0,
    metadata: object = None,
    validate_data: bool = False,
) -> Tensor:
    """Convolves the packed [C, N] `x`, and updates the [S, C, W] `conv_states`.

    Sequence b keeps its history at the front of slot `cache_indices[b]`. It is padding,
    with an output of zero, if that is negative, `pad_slot_id` or `null_block_id`.
    `metadata` is `query_start_loc` again, as a launch plan that ccv has no need of.
    """
    if x.dim() != 2:
        raise ValueError(f"C1: x: expected [C, N], found {list(x.shape)}")
    pool = cut_history("conv_states", conv_states, weight)
    batch = count_sequences(query_start_loc)
    offsets = to_int32("query_start_loc", query_start_loc)
    if cache_indices is None:
        slots = torch.arange(batch, dtype=torch.int32, device=x.device)
        pad_slot_id = null_block_id = None
    else:
        slots = take_slots("cache_indices", cache_indices, batch, validate_data)
    if has_initial_state is None:
        has_initial_state = x.new_zeros(batch, dtype=torch.bool)
    started = take_rows("has_initial_state", has_initial_state, batch, validate_data)

    tokens = round_to_cache(x, conv_states).T
    weight, bias = match_types(tokens, weight, bias)
    output, _ = pooled_causal_conv(
        tokens, weight, offsets, bias, pool, _skip(slots, offsets, pad_slot_id),
        has_initial_state=started.bool(), pad_slot=null_block_id,
        activation=name_activation(activation),
    )  # fmt: skip
    return output.T.to(x.dtype)


def causal_conv1d_update(
    x: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: bool | str | None = None,
    conv_state_indices: Tensor | None = None,
    num_accepted_tokens: Tensor | None = None,
    query_start_loc: Tensor | None = None,
    max_query_len: int = -1,
    null_block_id: int | None = 0,
    validate_data: bool = False,
    out: Tensor | None = None,
    enable_pdl: bool = False,
) -> Tensor:
    """Convolves a step's tokens, and updates the [S, C, W] `conv_state`.

    `x` is [B, C], [B, C, L], or [N, C] with `query_start_loc`. Without `out`, the
    result overwrites an `x` of the cache's type. With `num_accepted_tokens`, a slot
    keeps the step's drafts too, and each history ends at the last token accepted.
    `enable_pdl` allows an early launch on a GPU, and no result depends on it.
    """
    offsets, slots, cursor = query_start_loc, conv_state_indices, num_accepted_tokens
    rank = x.dim()
    if rank != 2 and (rank != 3 or offsets is not None):
        expected = "[B, C] or [B, C, L]" if offsets is None else "[N, C]"
        raise ValueError(f"C1: x: expected {expected}, found {list(x.shape)}")
    if offsets is None:
        batch, length = x.shape[0], 1 if rank == 2 else x.shape[2]
    elif slots is None or slots.dim() == 0:
        raise ValueError("query_start_loc needs conv_state_indices, one a sequence")
    else:
        # Models cut the indices to the batch, and leave the other arrays padded.
        batch, length = slots.shape[0], 0
        offsets = take_rows("query_start_loc", offsets, batch + 1)
        offsets = to_int32("query_start_loc", offsets)
        if validate_data:
            check_max_query_len(max_query_len, offsets)
    if slots is None:
        null_block_id = None
    else:
        slots = take_slots("conv_state_indices", slots, batch, validate_data)
    if cursor is not None:
        cursor = take_rows("num_accepted_tokens", cursor, batch)
        pool, cursor = conv_state, to_int32("num_accepted_tokens", cursor)
    else:
        pool = cut_history("conv_state", conv_state, weight)
        if offsets is not None and slots is not None:
            slots = _skip(slots, offsets)

    destination = choose_destination(x, conv_state, out, weight, bias)
    tokens = round_to_cache(x, conv_state)
    direct = destination if rank == 2 and tokens is x else None
    if rank == 3:
        if length == 0:
            return x if out is None else out
        tokens = tokens.mT.flatten(0, 1)
    elif direct is not None and _is_same_view(direct, x):
        # A kernel's output may not be its input.
        tokens = x.clone()
    weight, bias = match_types(tokens, weight, bias)
    output, _ = pooled_causal_conv(
        tokens, weight, offsets, bias, pool, slots, tokens_per_sequence=length,
        state_layout="shift" if cursor is None else "draft", cursor=cursor,
        pad_slot=null_block_id, activation=name_activation(activation), out=direct,
        enable_pdl=bool(enable_pdl),
    )  # fmt: skip
    if direct is not None:
        return direct
    if rank == 3:
        output = output.unflatten(0, (batch, length)).mT
    return output.to(x.dtype) if destination is None else destination.copy_(output)


def _skip(slots: Tensor, offsets: Tensor, pad_slot: int | None = None) -> Tensor:
    """Marks empty sequences as padding: ccv would write their slots, and vLLM not."""
    has_work = offsets[1:] != offsets[:-1]
    if pad_slot is not None and pad_slot >= 0:
        has_work &= slots != pad_slot
    return torch.where(has_work, slots, -1)


def _is_same_view(a: Tensor, b: Tensor) -> bool:
    # A compiled call writes its result last, and cannot ask.
    return a is b or (not torch.compiler.is_compiling() and a.is_set_to(b))
