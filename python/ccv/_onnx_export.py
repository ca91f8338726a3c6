"""Has torch.onnx.export write varlen_causal_conv as ONNX Runtime's op."""

import sys
from typing import Any

import torch
from torch import Tensor

_OP = "com.microsoft::VarlenCausalConvWithState"


def is_running() -> bool:
    """The older exporter, which uses TorchScript's tracer, refuses the op itself."""
    return (
        not torch.compiler.is_dynamo_compiling()
        and "torch.onnx" in sys.modules
        and torch.onnx.is_in_onnx_export()
        and not torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    )


def write_node(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None,
    bias: Tensor | None,
    state: Tensor | None,
    capture_count: Tensor | None = None,
    activation: str = "none",
    dilation: int = 1,
    capacity: int = 0,
    length: int = 0,
    input_gate: Tensor | None = None,
    output_gate: Tensor | None = None,
    residual: Tensor | None = None,
    kernel_delta: Tensor | None = None,
    previous_mask: Tensor | None = None,
    group_size: int = 1,
    delta_offset: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Takes the arguments of the custom op. What ONNX's lacks is done around it."""
    tokens, channels = input.shape
    if offsets is None:
        offsets = torch.arange(tokens // length + 1, device=input.device) * length
    sequences = offsets.shape[0] - 1
    if state is None:
        state = input.new_zeros(sequences, channels, (weight.shape[-1] - 1) * dilation)
    samples = input if input_gate is None else input * input_gate

    # The op has one type, so with f32 weights that is f32.
    dtype = weight.dtype
    inputs = [
        samples.to(dtype), weight.reshape(channels, 1, -1), offsets.int(), bias,
        state.to(dtype), None if capture_count is None else capture_count.int(),
        kernel_delta, previous_mask,
    ]  # fmt: skip
    # An older ONNX Runtime refuses the operands and attributes that came later.
    while inputs[-1] is None:
        inputs.pop()
    attributes: dict[str, Any] = {"activation": activation}
    for name, value, default in [
        ("dilation", dilation, 1),
        ("state_update_capacity", capacity, 0),
        ("group_size", group_size, 1),
        ("delta_offset", delta_offset, 0),
    ]:
        if value != default:
            attributes[name] = int(value)
    shapes = [input.shape, state.shape, (sequences, capacity, channels)]
    results = torch.onnx.ops.symbolic_multi_out(
        _OP, inputs, attributes, dtypes=[dtype] * 3, shapes=shapes, version=1
    )

    output, final_state, state_update = (result.to(input.dtype) for result in results)
    if output_gate is not None:
        output = output * output_gate
    return output if residual is None else output + residual, final_state, state_update
