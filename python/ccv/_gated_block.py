"""LFM2's block as one kernel: a gate, the convolution, and another gate."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ccv import _model_functions
from ccv._ops import pooled_causal_conv, varlen_causal_conv

_REQUIRED_NAMES = frozenset(
    {"apply_mask_to_padding_states", "in_proj", "chunk", "conv", "out_proj"}
)
# All else that the block's forward has named, from transformers 5.15 on.
_OTHER_NAMES = frozenset({
    "bias", "causal_conv1d_fn", "causal_conv1d_forward", "causal_conv1d_update",
    "contiguous", "conv_kernel_size", "conv_states", "has_previous_state",
    "layer_idx", "layers", "record_past", "shape", "squeeze", "transpose",
    "update_conv_state", "weight",
})  # fmt: skip


def is_block(candidate: object) -> bool:
    """Whether this is LFM2's class or a copy of it, with no step that is unknown."""
    if not (isinstance(candidate, type) and candidate.__name__.endswith("ShortConv")):
        return False
    function = inspect.unwrap(vars(candidate).get("forward", object))
    if not inspect.isfunction(function):
        return False
    # A decorator of transformers 5.15 does not say what it wraps.
    closure = inspect.getclosurevars(function).nonlocals
    code = closure.get("forward_func", function).__code__
    has_parts = " B C x " in " ".join(code.co_varnames)
    return has_parts and set(code.co_names) - _OTHER_NAMES == _REQUIRED_NAMES


def _is_plain(block: Any, x: Tensor, cache: Any, keywords: dict[str, Any]) -> bool:
    """Decides before the projection, so that its hooks never run twice."""
    conv = block.conv
    if (
        torch.is_grad_enabled()
        or x.dim() != 3
        or x.device.type not in ("cpu", "cuda")
        or torch.is_autocast_enabled(x.device.type)
        or hasattr(conv, "_hf_hook")
        or _model_functions.has_package_keyword(keywords)
        or any(name in keywords for name in ("activation", "dilation", "state_idx"))
    ):
        return False
    state = None
    if cache is not None:
        if not _model_functions.updates_as_usual(cache, block.layer_idx):
            return False
        state = cache.layers[block.layer_idx].conv_states[0]
    return _model_functions.takes(x.mT, state, conv.weight.squeeze(1), conv.bias, None)


def forward(
    apply_mask: Callable[[Tensor, Tensor | None], Tensor],
    block: Any,
    hidden_states: Tensor,
    cache: Any = None,
    attention_mask: Tensor | None = None,
    *others: Any,
    **keywords: Any,
) -> Tensor | None:
    """Returns None for a call that is not plainly ccv's."""
    cache = keywords.get("past_key_values") if cache is None else cache
    if others or not _is_plain(block, hidden_states, cache, keywords):
        return None
    hidden_states = apply_mask(hidden_states, attention_mask)
    input_gate, output_gate, x = block.in_proj(hidden_states).flatten(0, 1).chunk(3, 1)
    rows, length, channels = hidden_states.shape
    weight, bias = block.conv.weight, block.conv.bias
    fused: dict[str, Any] = {
        "tokens_per_sequence": length,
        "input_gate": input_gate,
        "output_gate": output_gate,
    }
    if cache is None:
        y = varlen_causal_conv(x, weight, None, bias, None, **fused)[0]
    else:
        layer = cache.layers[block.layer_idx]
        if not layer.has_previous_state[0]:
            # With no tokens, this leaves a state of zeros.
            cache.update_conv_state(
                x.new_empty(rows, channels, 0),
                block.layer_idx,
                conv_kernel_size=weight.shape[2],
            )
        pool = layer.conv_states[0]
        y = pooled_causal_conv(x, weight, None, bias, pool, None, **fused)[0]
        _model_functions.count_tokens(layer, length)
    output: Tensor = block.out_proj(y.view(rows, length, channels))
    return output
