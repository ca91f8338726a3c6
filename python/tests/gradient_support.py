"""The operator as a formula that PyTorch differentiates in float64."""

import itertools

import torch
import torch.nn.functional as F  # noqa: N812
from support import RELATIVE


def formula(
    input, weight, cumulative_sequence_length, bias, initial_state, *,
    activation=None, dilation=1, tokens_per_sequence=0,
    input_gate=None, output_gate=None, residual=None,
    kernel_delta=None, previous_mask=None, group_size=1, delta_offset=0, tap_delta=None,
):  # fmt: skip
    """Returns the output and the final state."""
    offsets = cumulative_sequence_length
    if offsets is None:
        offsets = range(0, len(input) + 1, tokens_per_sequence)
    taps = weight.flatten(1).T
    history = (len(taps) - 1) * dilation
    if initial_state is None:
        initial_state = input.new_zeros(len(offsets) - 1, input.shape[1], history)
    samples = input if input_gate is None else input * input_gate
    joined = [
        torch.cat([state.T, samples[start:end]])
        for state, (start, end) in zip(
            initial_state, itertools.pairwise(offsets), strict=True
        )
    ]
    delayed = [
        torch.cat([v[k * dilation :][: len(v) - history] for v in joined])
        for k in range(len(taps))
    ]
    if kernel_delta is not None:
        deltas = kernel_delta.repeat_interleave(group_size, dim=2)[:, delta_offset:]
        taps = [(taps[0] + deltas[:, 1]) * previous_mask, taps[1] + deltas[:, 0]]
    if tap_delta is not None:
        taps = taps[:, None] + tap_delta.repeat_interleave(group_size, dim=1).permute(
            2, 0, 1
        )
    output = sum(tap * v for tap, v in zip(taps, delayed, strict=True))
    output = output if bias is None else output + bias
    output = F.silu(output) if activation in ("silu", "swish") else output
    output = output if output_gate is None else output * output_gate
    output = output if residual is None else output + residual
    return output, torch.stack([v[len(v) - history :].T for v in joined])


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def differentiate(function, call, result_grads, wanted=None, dtype=None):
    """Returns the gradients by name. A result whose gradient is None is not used."""
    floats = [name for name, value in call.items() if is_float(value)]
    wanted = floats if wanted is None else wanted
    call = call | {
        name: call[name].detach().to(dtype).requires_grad_(name in wanted)
        for name in floats
    }
    used = [
        (result, grad.to(dtype))
        for result, grad in zip(function(**call), result_grads, strict=False)
        if grad is not None and result.requires_grad
    ]
    torch.autograd.backward([result for result, _ in used], [grad for _, grad in used])
    return {
        name: torch.zeros_like(call[name])
        if call[name].grad is None
        else call[name].grad
        for name in wanted
    }


def assert_right_gradients(function, call, result_grads, wanted=None, exact=formula):
    """Each is rounded once, but for the steps of a fused call, which round as well."""
    found = differentiate(function, call, result_grads, wanted)
    expected = differentiate(exact, call, result_grads, wanted, torch.float64)

    # With no activation, a gradient is a sum of products, and these are its magnitudes.
    # SiLU's slope is at most 1.1.
    magnitudes = differentiate(
        exact,
        {k: v.abs() if is_float(v) else v for k, v in call.items()}
        | {"activation": None},
        [None if grad is None else grad.abs() for grad in result_grads],
        wanted,
        torch.float64,
    )
    is_gated = any(call.get(name) is not None for name in ("input_gate", "output_gate"))
    for name, gradient in found.items():
        assert gradient.dtype == call[name].dtype, name
        rounding = RELATIVE[str(gradient.dtype).removeprefix("torch.")]
        step = RELATIVE[str(call["input"].dtype).removeprefix("torch.")]
        allowed = 1e-5 + rounding * expected[name].abs() + 2**-20 * magnitudes[name]
        if is_gated:
            allowed += 4 * step * magnitudes[name]
        excess = (gradient.double() - expected[name]).abs() - allowed
        assert (excess <= 0).all(), f"{name} is off by {excess.max()} too much"
