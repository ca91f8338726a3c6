"""LFM2's block as one kernel: a gate, the convolution, and another gate."""

import hashlib
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ccv._ops import pooled_causal_conv, varlen_causal_conv
from ccv._transformers import _model_functions

# The texts of Lfm2ShortConv.forward that `forward` below is known to equal, by their
# SHA-256, each with the first version of transformers that has it.
_KNOWN_TEXTS = {
    "870520b153c1aed0",  # 5.15
    "858e17b4fbfd45b4",  # 5.21
    "dd9e0a8c046f3cb6",  # 5.22
    "1d07ca85b588af88",  # 5.24
    "ab35322f9346b8a5",  # 5.25
}


def is_known(block: type) -> bool:
    """Whether this has LFM2's code to the letter, in no wrapper but its host's."""
    function: Any = vars(block).get("forward")
    while inspect.isfunction(function):
        home = function.__globals__["__name__"]
        if home == block.__module__:
            return _digest(function) in _KNOWN_TEXTS
        if home.partition(".")[0] not in ("kernels", "transformers"):
            break
        # A decorator of transformers 5.15 does not say what it wraps.
        closure = inspect.getclosurevars(function).nonlocals
        function = getattr(function, "__wrapped__", closure.get("forward_func"))
    return False


def _digest(function: Any) -> str | None:
    try:
        text = inspect.getsource(function.__code__)
    except OSError:
        return None
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _is_plain(block: Any, x: Tensor, cache: Any, keywords: dict[str, Any]) -> bool:
    """Decides before the projection, so that its hooks never run twice."""
    conv = block.conv
    if (
        torch.is_grad_enabled()
        or x.dim() != 3
        or x.device.type not in ("cpu", "cuda")
        or torch.is_autocast_enabled(x.device.type)
        or hasattr(conv, "_hf_hook")
        or _model_functions.find_package_keyword(keywords)
        or any(name in keywords for name in ("activation", "dilation", "state_idx"))
    ):
        return False
    state = None
    if cache is not None:
        if not _model_functions.updates_as_usual(cache, block.layer_idx):
            return False
        state = cache.layers[block.layer_idx].conv_states[0]
    weight = conv.weight.squeeze(1)
    return not _model_functions.find_obstacle(x.mT, state, weight, conv.bias, None)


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
