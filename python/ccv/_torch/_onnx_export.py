"""Has torch.onnx.export write varlen_causal_conv as ONNX Runtime's op."""

import sys
from typing import Any

import torch
from torch import Tensor

from ccv import _native

_OP = "com.microsoft::VarlenCausalConvWithState"


def is_running() -> bool:
    """The older exporter, which uses TorchScript's tracer, refuses the op itself."""
    return (
        not torch.compiler.is_dynamo_compiling()
        and "torch.onnx" in sys.modules
        and torch.onnx.is_in_onnx_export()
        and not torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    )


def write_node(call: dict[str, Any]) -> tuple[Tensor, Tensor, Tensor]:
    """Takes the custom op's arguments. What ONNX's op lacks is done around it."""
    input, weight, state = call["input"], call["weight"], call["initial_state"]
    offsets, length = call["cumulative_sequence_length"], call["tokens_per_sequence"]
    capture_count, input_gate = call["capture_count"], call["input_gate"]
    if input.dim() != 2:
        raise NotImplementedError("ONNX's op takes an input of shape [N, C]")
    if call["tap_delta"] is not None:
        raise NotImplementedError("ONNX's op has no tap_delta")
    tokens, channels = input.shape
    if offsets is None:
        offsets = torch.arange(tokens // length + 1, device=input.device) * length
    sequences = offsets.shape[0] - 1
    if state is None:
        history = (weight.shape[-1] - 1) * call["dilation"]
        state = input.new_zeros(sequences, channels, history)
    samples = input if input_gate is None else input * input_gate

    # The op has one type, so with f32 weights that is f32.
    dtype = weight.dtype
    inputs = [
        samples.to(dtype), weight.reshape(channels, 1, -1), offsets.int(), call["bias"],
        state.to(dtype), None if capture_count is None else capture_count.int(),
        call["kernel_delta"], call["previous_mask"],
    ]  # fmt: skip
    # An older ONNX Runtime refuses the operands and attributes that came later.
    while inputs[-1] is None:
        inputs.pop()
    attributes: dict[str, Any] = {"activation": call["activation"]} | {
        name: type(default)(call[name])
        for name, default in _native.describe_attributes().items()
        if name != "tokens_per_sequence" and call.get(name, default) != default
    }
    captured = (sequences, call["state_update_capacity"], channels)
    shapes = [input.shape, state.shape, captured]
    results = torch.onnx.ops.symbolic_multi_out(
        _OP, inputs, attributes, dtypes=[dtype] * 3, shapes=shapes, version=1
    )

    output, final_state, state_update = (result.to(input.dtype) for result in results)
    if call["output_gate"] is not None:
        output = output * call["output_gate"]
    if call["residual"] is not None:
        output = output + call["residual"]
    return output, final_state, state_update
