"""The functions of the causal-conv1d package."""

import torch
from torch import Tensor

from ccv._ops import pooled_causal_conv, varlen_causal_conv
from ccv._torch import _dense, _destinations
from ccv._torch._conversions import match_types, to_int32

__all__ = [
    "causal_conv1d_bwd_function",
    "causal_conv1d_fn",
    "causal_conv1d_fwd_function",
    "causal_conv1d_update",
    "causal_conv1d_update_function",
    "causal_conv1d_varlen_states",
]


def _check_activation(activation: str | None) -> None:
    if activation not in (None, "silu", "swish"):
        raise NotImplementedError(
            f"activation: expected None, 'silu' or 'swish', found {activation!r}"
        )


def causal_conv1d_fn(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    seq_idx: Tensor | None = None,
    initial_states: Tensor | None = None,
    return_final_states: bool = False,
    final_states_out: Tensor | None = None,
    activation: str | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """Convolves `x`, which is [B, C, L] in either memory order, as the output is.

    `weight` is [C, K] or [C, 1, K], and the states are [B, C, K - 1]. Each run of one
    number in the [B, L] `seq_idx` is a sequence, and a negative one is padding. A row's
    initial state goes to the run that begins it, and its last sequence leaves the
    final one.
    """
    _check_activation(activation)
    conv = _dense.Convolution(x, weight, bias, activation)
    if final_states_out is not None and not return_final_states:
        raise ValueError("final_states_out needs return_final_states=True")
    states = (initial_states, final_states_out)
    if seq_idx is None:
        output, final_states = conv.run(*states)
    elif initial_states is not None or return_final_states:
        output, final_states = conv.run_packed_with_states(seq_idx, *states)
    else:
        return conv.run_packed(seq_idx)
    return (output, final_states) if return_final_states else output


def causal_conv1d_update(
    x: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    cache_seqlens: Tensor | None = None,
    conv_state_indices: Tensor | None = None,
) -> Tensor:
    """Convolves `x`, which is [B, C] or [B, C, L], and updates `conv_state` in place.

    A state is [C, W] with W >= K - 1. Row b uses `conv_state[conv_state_indices[b]]`,
    and is padding, with an output of zero, if that index is negative. With
    `cache_seqlens` a state is a ring, and row b writes from `cache_seqlens[b] % W` on.
    """
    _check_activation(activation)
    if conv_state_indices is None and conv_state.shape[:1] != x.shape[:1]:
        raise ValueError(
            f"C5: conv_state: expected {x.shape[0]} states, "
            f"found shape {list(conv_state.shape)}"
        )
    if x.dim() == 2:
        weight, bias = match_types(x, weight, bias)
        return pooled_causal_conv(
            x, weight, None, bias, conv_state, conv_state_indices,
            activation=activation, tokens_per_sequence=1, cursor=cache_seqlens,
            state_layout="shift" if cache_seqlens is None else "ring",
        )[0]  # fmt: skip
    conv = _dense.Convolution(x, weight, bias, activation)
    return conv.update(conv_state, conv_state_indices, cache_seqlens)


def causal_conv1d_varlen_states(
    x: Tensor, cu_seqlens: Tensor, state_len: int
) -> Tensor:
    """Returns the last tokens of each sequence in the [N, C] `x`, as [B, C, state_len].

    Zeros come before the tokens of a shorter one. Channels are innermost.
    """
    if x.dim() != 2:
        raise ValueError(f"C1: x: expected [N, C], found {list(x.shape)}")
    if cu_seqlens.dim() != 1 or cu_seqlens.shape[0] == 0:
        raise ValueError(
            f"C3: cu_seqlens: expected [B + 1], found {list(cu_seqlens.shape)}"
        )
    if state_len < 0:
        raise ValueError(f"state_len: expected 0 or more, found {state_len}")
    # They are the final states of two taps that far apart, and so have a gradient.
    # One more sequence takes the tokens past the last.
    offsets = to_int32("cu_seqlens", cu_seqlens)
    offsets = torch.cat([offsets, offsets[-1:].clamp(min=x.shape[0])])
    taps = x.new_zeros((x.shape[1], 2 if state_len > 0 else 1))
    states = x.new_empty((cu_seqlens.shape[0], state_len, x.shape[1])).mT
    varlen_causal_conv(
        x, taps, offsets, None, None, dilation=max(state_len, 1), final_state=states
    )
    return states[:-1]


# The package's lower-level functions, which other libraries' fused layers call.


def causal_conv1d_fwd_function(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    seq_idx: Tensor | None,
    initial_states: Tensor | None,
    final_states_out: Tensor | None,
    silu_activation: bool,
) -> Tensor:
    """As causal_conv1d_fn, but returns only the output."""
    results = causal_conv1d_fn(
        x, weight, bias, seq_idx, initial_states, final_states_out is not None,
        final_states_out, "silu" if silu_activation else None,
    )  # fmt: skip
    return results[0] if isinstance(results, tuple) else results


def causal_conv1d_bwd_function(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    dout: Tensor,
    seq_idx: Tensor | None,
    initial_states: Tensor | None,
    dfinal_states: Tensor | None,
    dx: Tensor | None,
    return_dinitial_states: bool,
    silu_activation: bool,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    """Returns the gradients of `x`, `weight`, `bias` and `initial_states`.

    `dout` and `dfinal_states` are those of the results. The first goes to `dx`, if
    that is given, and the last is None without `return_dinitial_states`.
    """
    conv = _dense.Convolution(x, weight, bias, "silu" if silu_activation else None)
    _destinations.check_like("dout", dout, x, x.shape)
    if dx is not None:
        _destinations.check_like("dx", dx, x, x.shape)
    if initial_states is None and return_dinitial_states:
        initial_states = x.new_zeros((*x.shape[:2], weight.shape[-1] - 1))
    x_grad, weight_grad, bias_grad, states_grad = conv.differentiate(
        dout, seq_idx, initial_states, dfinal_states, dx
    )
    return (
        x_grad,
        weight_grad.to(weight.dtype),
        None if bias is None or bias_grad is None else bias_grad.to(bias.dtype),
        states_grad if return_dinitial_states else None,
    )


def causal_conv1d_update_function(
    x: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    silu_activation: bool,
    cache_seqlens: Tensor | None,
    conv_state_indices: Tensor | None,
) -> Tensor:
    """As causal_conv1d_update."""
    return causal_conv1d_update(
        x, conv_state, weight, bias, "silu" if silu_activation else None,
        cache_seqlens, conv_state_indices,
    )  # fmt: skip
