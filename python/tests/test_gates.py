"""input_gate, output_gate and residual, on NumPy's arrays and PyTorch's tensors."""

import numpy as np
import pytest
import torch
from support import DTYPES, noise, operands
from torch_support import assert_identical, integers, tensors

import ccv
import ccv.torch

NAMES = ["input_gate", "output_gate", "residual"]


def block(wide, weight, offsets, bias, state):
    x, input_gate, output_gate, residual = wide.chunk(4, dim=1)
    return ccv.varlen_causal_conv(
        x, weight, offsets, bias, state, activation="silu",
        input_gate=input_gate, output_gate=output_gate, residual=residual,
    )[:2]  # fmt: skip


def unfused_block(wide, weight, offsets, bias, state):
    x, input_gate, output_gate, residual = wide.chunk(4, dim=1)
    y, final, _ = ccv.varlen_causal_conv(
        x * input_gate, weight, offsets, bias, state, activation="silu"
    )
    return y * output_gate + residual, final


def block_operands(dtype=torch.bfloat16):
    return [torch.from_numpy(noise(76, 4 * 37)).to(dtype), *tensors(dtype)[1:]]


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_gives_the_unfused_bits_in_place(dtype):
    call = operands(dtype)
    input_gate, output_gate, residual = noise(3, 76, 37, dtype=dtype)
    y, final, _ = ccv.varlen_causal_conv(**call | {"input": call["input"] * input_gate})
    expected = y * output_gate + residual
    found = ccv.varlen_causal_conv(
        **call, input_gate=input_gate, output_gate=output_gate,
        residual=residual, out=residual,
    )  # fmt: skip
    assert found[0] is residual
    assert residual.tobytes() == expected.tobytes()
    assert found[1].tobytes() == final.tobytes()


def test_a_gate_may_be_broadcast_or_the_input_itself():
    call, scale = operands(), noise(37)
    x = call["input"]
    y = ccv.varlen_causal_conv(**call | {"input": x * x})[0]
    gate = np.broadcast_to(scale, x.shape)
    found = ccv.varlen_causal_conv(**call, input_gate=x, output_gate=gate, residual=x)
    np.testing.assert_array_equal(found[0], y * scale + x)


@pytest.mark.parametrize("name", NAMES)
def test_each_is_checked_like_any_operand(name):
    call, memory = operands(), np.ones((77, 37), np.float32)
    with pytest.raises(ValueError, match=rf"C13: {name}: expected shape \[N, C\]"):
        ccv.varlen_causal_conv(**call, **{name: memory})
    with pytest.raises(TypeError, match=f"C7: {name}: expected element type f32"):
        ccv.varlen_causal_conv(**call, **{name: memory[1:].astype(np.float16)})
    # Only a residual may be the output, and only as the very same view.
    other = memory[1:] if name == "residual" else memory[:-1]
    with pytest.raises(ValueError, match=f"output: .* an overlap with {name}"):
        ccv.varlen_causal_conv(**call, out=memory[:-1], **{name: other})
    assert (memory == 1).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_torch_gives_the_unfused_bits(dtype):
    call = block_operands(dtype)
    assert_identical(block(*call), unfused_block(*call))


@pytest.mark.slow
def test_a_compiled_step_adds_in_place_and_leaves_padding_zero():
    def step(x, weight, offsets, bias, pool, gate, residual):
        ccv.pooled_causal_conv(
            x, weight, offsets, bias, pool, slots,
            input_gate=gate, residual=residual, out=residual,
        )  # fmt: skip

    x, weight, offsets, bias, pool = tensors()
    slots, gate, residual = integers(-1, 0, 2, 1), x.flip(0), x.flip(1)
    their_pool = pool.clone()
    y, _ = ccv.pooled_causal_conv(x * gate, weight, offsets, bias, their_pool, slots)
    expected = y + residual
    expected[:5] = 0
    torch.compile(step, fullgraph=True)(x, weight, offsets, bias, pool, gate, residual)
    assert_identical((residual, pool), (expected, their_pool))


def test_the_custom_op_takes_them():
    x, *others = tensors()
    gates = dict.fromkeys(NAMES, x.flip(0))
    torch.library.opcheck(torch.ops.ccv.varlen_causal_conv.default, (x, *others), gates)


def test_vmap_maps_over_them():
    wide, *others = block_operands()
    batch = torch.stack([wide, wide.flip(0)])
    outputs, _ = torch.vmap(lambda one: block(one, *others))(batch)
    assert_identical(outputs[1], unfused_block(batch[1], *others)[0])
