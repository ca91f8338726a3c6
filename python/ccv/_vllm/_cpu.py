"""The convolutions that vLLM's layers call on a CPU, in terms of ccv.vllm.

Each has the parameters of the function that it stands for. It returns a reason, as
text, for a call that it leaves to that function.
"""

import importlib
import weakref
from typing import Any

import torch
from torch import Tensor

from ccv import compat, vllm

# These only plan a GPU's launch.
_HINTS = frozenset({"enable_pdl", "max_query_len", "metadata", "validate_data"})
_NOT_UNPACKED = "its weight is packed, and no layer has the plain one"

# Layers of convolution, by the id of their weight.
_layers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def _name_unknown(keywords: dict[str, Any], *known: str) -> str | None:
    unknown = sorted(keywords.keys() - _HINTS - set(known))
    return f"ccv does not know its argument {unknown[0]}" if unknown else None


def prefill(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    conv_states: Tensor,
    query_start_loc: Tensor,
    cache_indices: Tensor | None = None,
    has_initial_state: Tensor | None = None,
    activation: str | None = "silu",
    pad_slot_id: int = -1,
    **kwargs: Any,
) -> Tensor | str:
    """Unlike on a GPU, the null block is a slot as any other."""
    return _name_unknown(kwargs, "null_block_id") or vllm.causal_conv1d_fn(
        x, weight, bias, conv_states, query_start_loc, cache_indices,
        has_initial_state, activation, pad_slot_id, null_block_id=None,
    )  # fmt: skip


def update(
    x: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: bool | str | None = None,
    conv_state_indices: Tensor | None = None,
    query_start_loc: Tensor | None = None,
    pad_slot_id: int | None = None,
    **kwargs: Any,
) -> Tensor | str:
    """Unlike on a GPU, `x` is never overwritten."""
    if reason := _name_unknown(kwargs, "null_block_id", "num_accepted_tokens", "out"):
        return reason
    if pad_slot_id is None:
        pad_slot_id = kwargs.get("null_block_id") or 0
    out = kwargs.get("out")
    return vllm.causal_conv1d_update(
        x, conv_state, weight, bias, activation, conv_state_indices,
        kwargs.get("num_accepted_tokens"), query_start_loc, null_block_id=pad_slot_id,
        out=x.new_empty(x.shape) if out is None else out,
    )  # fmt: skip


def update_gathered(
    x: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
) -> Tensor:
    return compat.causal_conv1d_update(x, conv_state, weight, bias, activation)


def _find_plain_weight(packed: Tensor) -> Tensor | None:
    """vLLM reorders a weight for its kernels of bf16, and its layer keeps a copy."""
    if id(packed) not in _layers:
        context = importlib.import_module("vllm.forward_context")
        if not context.is_forward_context_available():
            return None
        for layer in context.get_forward_context().no_compile_layers.values():
            if hasattr(conv := getattr(layer, "conv1d", None), "weight"):
                _layers[id(conv.weight)] = conv  # type: ignore[union-attr]
    conv = _layers.get(id(packed))
    if conv is None or conv.weight is not packed:
        _layers.pop(id(packed), None)
        return None
    return getattr(conv, "_cpu_unpacked_conv_weight", None)


def prefill_packed(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    conv_states: Tensor | None,
    query_start_loc: Tensor | None,
    cache_indices: Tensor | None,
    has_initial_state: Tensor | None,
    silu_activation: bool,
    is_weight_packed: bool,
    pad_slot_id: int = -1,
) -> Tensor | str:
    plain = _find_plain_weight(weight) if is_weight_packed else weight
    if plain is None:
        return _NOT_UNPACKED
    if conv_states is None or query_start_loc is None:
        return "it has no cache, or no query_start_loc"
    return prefill(
        x, plain, bias, conv_states, query_start_loc, cache_indices, has_initial_state,
        "silu" if silu_activation else None, pad_slot_id,
    )  # fmt: skip


def update_packed(
    x: Tensor,
    conv_states: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    silu_activation: bool,
    conv_state_indices: Tensor | None,
    is_weight_packed: bool,
    num_accepted_tokens: Tensor | None = None,
    pad_slot_id: int = -1,
) -> Tensor | str:
    """Here a step of several tokens is [B, L, C]."""
    plain = _find_plain_weight(weight) if is_weight_packed else weight
    if plain is None:
        return _NOT_UNPACKED
    out = torch.empty_like(x, memory_format=torch.contiguous_format)
    # vLLM puts such a step at the end of its slot, and ccv after the history.
    if x.dim() == 3 and conv_states.shape[-1] != plain.shape[-1] - 2 + x.shape[1]:
        return "its drafts do not fill their slots"
    vllm.causal_conv1d_update(
        x.transpose(1, -1), conv_states, plain, bias, silu_activation,
        conv_state_indices, num_accepted_tokens,
        null_block_id=pad_slot_id, out=out.transpose(1, -1),
    )  # fmt: skip
    return out
