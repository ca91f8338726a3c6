"""The convolutions of transformers' modeling files, on ccv.

Each returns None for a call that is not plainly ccv's. The model's own code then
computes it, or refuses it.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ccv import _dense, _gradients, _native

_DTYPES = (torch.float32, torch.float16, torch.bfloat16)

# These mean something only if causal-conv1d is installed, and a model may not be able
# to honour them in its other layers. Any other keyword is meant for those layers.
_PACKAGE_KEYWORDS = frozenset({
    "cache_seqlens", "conv_state_indices", "cu_seqlens", "final_states_out",
    "initial_states", "return_final_states", "seq_idx",
})  # fmt: skip

_DECODE = _native.Op(
    "pooled_causal_conv",
    ("input", "weight", "bias", "state_pool", "activation", "tokens_per_sequence"),
)


def has_package_keyword(keywords: dict[str, Any]) -> bool:
    return any(keywords.get(name) is not None for name in _PACKAGE_KEYWORDS)


def _runs_on(device: torch.device) -> bool:
    return (
        device.type == "cuda"
        and torch.version.hip is None
        and torch.cuda.get_device_capability(device)[0] >= 8
    )


_is_known_to_run_on = functools.cache(_runs_on)


def _is_exporting() -> bool:
    """PyTorch 2.11 says yes under torch.compile too, but its flag knows better."""
    flag: bool = getattr(torch.compiler, "_is_exporting_flag", True)
    return torch.compiler.is_exporting() and flag


def _is_plain(x: Tensor, state: Tensor | None, *others: Tensor | None) -> bool:
    """A gradient may be wanted, but not of a call that updates a state."""
    if not is_dynamo_compiling():
        is_plain = not _native.needs_dispatcher((x, state, *others))
        if not is_plain and state is None:
            with torch.no_grad():
                is_plain = not _native.needs_dispatcher((x, *others))
        return is_plain and (x.is_cpu or _is_known_to_run_on(x.device))
    tensors = [tensor for tensor in (x, state, *others) if tensor is not None]
    wants_gradient = _gradients.are_wanted(*tensors)
    return (
        (x.is_cpu or _runs_on(x.device))
        and all(type(tensor) in (Tensor, torch.nn.Parameter) for tensor in tensors)
        and not (wants_gradient and state is not None)
        and not torch._C._are_functorch_transforms_active()
        # An exported graph has to run where there is no ccv.
        and not _is_exporting()
    )


def takes(
    x: Tensor,
    state: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    activation: object,
) -> bool:
    if activation not in (None, "silu", "swish"):
        return False
    if not _is_plain(x, state, weight, bias):
        return False
    shape, dtype, weights, precision = x.shape, x.dtype, weight.shape, weight.dtype
    if len(shape) != 3 or len(weights) != 2 or weights[0] != shape[1]:
        return False
    # The model computes in the type of its weights.
    if dtype not in _DTYPES or precision not in (dtype, torch.float32):
        return False
    if bias is not None and (bias.dtype != precision or bias.shape != weights[:1]):
        return False
    if state is None:
        return x.numel() > 0 and weights[1] > 0
    kept = state.shape
    return (
        len(kept) == 3
        and kept[0] == shape[0]
        and kept[1] == shape[1]
        and kept[2] >= max(weights[1] - 1, 1)
        and state.dtype == dtype
        and x.numel() > 0
        and weights[1] > 0
    )


def _prefill(
    hidden_states: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    dilation: int = 1,
    **keywords: Any,
) -> Tensor | None:
    if has_package_keyword(keywords):
        return None
    if not takes(hidden_states, None, weight, bias, activation):
        return None
    conv = _dense.Convolution(hidden_states, weight, bias, activation, dilation)
    return conv.run()[0]


def _update(
    hidden_states: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    **keywords: Any,
) -> Tensor | None:
    if keywords and has_package_keyword(keywords):
        return None
    if not takes(hidden_states, conv_state, weight, bias, activation):
        return None
    if hidden_states.shape[2] == 1 and not is_dynamo_compiling():
        # Each microsecond counts, and takes has ruled out the dispatcher.
        arguments = (hidden_states.squeeze(2), weight, bias, conv_state, activation, 1)
        output: Tensor = _DECODE.call_directly(arguments)[0]
        return output.unsqueeze(2)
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


def _continue(
    conv1d: torch.nn.Conv1d,
    hidden_states: Tensor,
    cache: Any,
    layer_idx: int,
    activation: str | None = None,
    state_idx: int = 0,
    **keywords: Any,
) -> Tensor | None:
    """Takes several tokens after a state, where the model would join the two first."""
    length = hidden_states.shape[-1]
    if length == 1 or cache is None or keywords.get("dilation", 1) != 1:
        return None
    state = cache.get_conv_state(layer_idx, state_idx=state_idx)
    if state is None or not updates_as_usual(cache, layer_idx):
        return None
    if has_package_keyword(keywords):
        return None
    weight = conv1d.weight.squeeze(1)
    output = _update(hidden_states, state, weight, conv1d.bias, activation)
    if output is not None and state_idx == 0:
        count_tokens(cache.layers[layer_idx], length)
    return output


BY_NAME: dict[str, Callable[..., Tensor | None]] = {
    "causal_conv1d_fn": _prefill,
    "causal_conv1d_forward": _continue,
    "causal_conv1d_update": _update,
}
