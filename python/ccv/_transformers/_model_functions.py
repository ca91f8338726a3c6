"""The convolutions of transformers' modeling files, on ccv.

For a call that is not plainly ccv's, each returns the reason, as text. The model's own
code then computes it, or refuses it.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from ccv import _native
from ccv._torch import _dense, _gradients, _private

_DTYPES = (torch.float32, torch.float16, torch.bfloat16)

# These mean something only if causal-conv1d is installed, and a model may not be able
# to honour them in its other layers. Any other keyword is meant for those layers.
_PACKAGE_KEYWORDS = (
    "cache_seqlens", "conv_state_indices", "cu_seqlens", "final_states_out",
    "initial_states", "return_final_states", "seq_idx",
)  # fmt: skip

# This goes along with a seq_idx, to a function that is not given the cache.
_HAS_CACHE = "ccv_has_cache"

_DECODE = _native.Op(
    "pooled_causal_conv",
    ("input", "weight", "bias", "state_pool", "activation", "tokens_per_sequence"),
)


def find_package_keyword(keywords: dict[str, Any]) -> str | None:
    for name in _PACKAGE_KEYWORDS:
        if keywords.get(name) is not None:
            return f"it has {name}, which the model's other layers may not honour"
    return None


def _runs_on(device: torch.device) -> bool:
    return (
        device.type == "cuda"
        and torch.version.hip is None
        and torch.cuda.get_device_capability(device)[0] >= 8
    )


_is_known_to_run_on = functools.cache(_runs_on)


def _find_transform(state: Tensor | None, *others: Tensor | None) -> str | None:
    """No mode that only watches counts, since a checkpoint recomputes without it."""
    tensors = [tensor for tensor in (state, *others) if tensor is not None]
    if _private.is_exporting() or torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return "an exported graph has to run where there is no ccv"
    if any(type(tensor) not in (Tensor, torch.nn.Parameter) for tensor in tensors):
        return "it has a subclass of Tensor"
    if state is not None and _gradients.are_wanted(*tensors):
        return "it updates a state, and needs a gradient"
    if _private.is_transformed(*tensors):
        return "it is under torch.func"
    if is_dynamo_compiling():
        return None
    if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
        return "it has a tangent"
    return "it is under make_fx" if get_proxy_mode() else None


def _fits(x: Tensor, state: Tensor | None, weight: Tensor, bias: Tensor | None) -> bool:
    shape, dtype, weights, precision = x.shape, x.dtype, weight.shape, weight.dtype
    if len(shape) != 3 or len(weights) != 2 or weights[0] != shape[1]:
        return False
    # The model computes in the type of its weights.
    if dtype not in _DTYPES or precision not in (dtype, torch.float32):
        return False
    if bias is not None and (bias.dtype != precision or bias.shape != weights[:1]):
        return False
    if x.numel() == 0 or weights[1] == 0:
        return False
    if state is None:
        return True
    kept = state.shape
    return (
        len(kept) == 3
        and kept[0] == shape[0]
        and kept[1] == shape[1]
        and kept[2] >= max(weights[1] - 1, 1)
        and state.dtype == dtype
    )


def find_obstacle(
    x: Tensor,
    state: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    activation: object,
    deltas: Tensor | None = None,
) -> str | None:
    if activation not in (None, "silu", "swish"):
        return f"ccv lacks the activation {activation}"
    is_compiled = is_dynamo_compiling()
    if not (x.is_cpu or (_runs_on if is_compiled else _is_known_to_run_on)(x.device)):
        return "ccv needs a CPU, or an NVIDIA GPU of sm_80 or later"
    others = (weight, bias, deltas)
    is_watched = is_compiled or _native.needs_dispatcher((x, state, *others))
    if is_watched and (reason := _find_transform(state, x, *others)):
        return reason
    return None if _fits(x, state, weight, bias) else "ccv lacks its types or shapes"


def prefill(
    hidden_states: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    dilation: int = 1,
    **keywords: Any,
) -> Tensor | str:
    if reason := find_package_keyword(keywords) or find_obstacle(
        hidden_states, None, weight, bias, activation
    ):
        return reason
    conv = _dense.Convolution(hidden_states, weight, bias, activation, dilation)
    return conv.run()[0]


def prefill_packed(
    hidden_states: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    dilation: int = 1,
    seq_idx: Tensor | None = None,
    **keywords: Any,
) -> Tensor | str:
    """For a model in which nothing else carries a state from token to token."""
    if seq_idx is None:
        return prefill(hidden_states, weight, bias, activation, dilation, **keywords)
    if _HAS_CACHE in keywords or seq_idx.shape[-1:] != hidden_states.shape[-1:]:
        return "packed sequences need use_cache=False"
    if reason := find_package_keyword(keywords) or find_obstacle(
        hidden_states, None, weight, bias, activation
    ):
        return reason
    conv = _dense.Convolution(hidden_states, weight, bias, activation, dilation)
    return conv.run_packed(seq_idx)


def update(
    hidden_states: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    **keywords: Any,
) -> Tensor | str:
    if keywords and (reason := find_package_keyword(keywords)):
        return reason
    if reason := find_obstacle(hidden_states, conv_state, weight, bias, activation):
        return reason
    if hidden_states.shape[2] == 1 and not is_dynamo_compiling():
        # Each microsecond counts.
        arguments = (hidden_states.squeeze(2), weight, bias, conv_state, activation, 1)
        results: tuple[Tensor, ...] | None = _DECODE.call(arguments)
        if results is not None:
            return results[0].unsqueeze(2)
    conv = _dense.Convolution(hidden_states, weight, bias, activation)
    return conv.update(conv_state, None)


def updates_as_usual(cache: Any, layer_idx: int) -> bool:
    """Whether update_conv_state would only shift the state and count the tokens."""
    stock = sys.modules["transformers.cache_utils"]
    layer = cache.layers[layer_idx]
    return (
        type(cache).update_conv_state is stock.Cache.update_conv_state
        and type(layer).update_conv_state
        is stock.LinearAttentionLayer.update_conv_state
        and not layer.record_past
    )


def count_tokens(layer: Any, length: int) -> None:
    """Older versions of the cache keep no count."""
    if (count := getattr(layer, "cumulative_length_linear", None)) is not None:
        count.add_(length)


def run_layer(
    stock: Callable[..., Tensor],
    /,
    conv1d: torch.nn.Conv1d,
    hidden_states: Tensor,
    cache: Any,
    layer_idx: int,
    activation: str | None = None,
    state_idx: int = 0,
    **keywords: Any,
) -> Tensor:
    """Prepares a call of the model's causal_conv1d_forward, which calls the others."""
    # With a cache, transformers lets attention reach across packed sequences.
    if cache is not None and keywords.get("seq_idx") is not None:
        keywords[_HAS_CACHE] = True
    length, state = hidden_states.shape[-1], None
    if length > 1 and cache is not None and updates_as_usual(cache, layer_idx):
        state = cache.get_conv_state(layer_idx, state_idx=state_idx)
    options = (layer_idx, activation, state_idx)
    if state is None or _find_transform(state, hidden_states):
        return stock(conv1d, hidden_states, cache, *options, **keywords)

    # The cache would join these with time innermost, which takes several times as long.
    joined = torch.cat([state.mT, hidden_states.mT], dim=1).mT
    output = stock(conv1d, joined, None, *options, **keywords)
    state.copy_(joined[..., length:])
    if state_idx == 0:
        count_tokens(cache.layers[layer_idx], length)
    return output[..., -length:]
