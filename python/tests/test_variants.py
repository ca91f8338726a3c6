"""The dynamic mode and the other kinds of pool, from Python."""

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16
from support import DTYPES, dynamic_operands, dynamic_reference, noise
from torch_support import assert_identical, integers, tensors

import ccv
import ccv.torch


def to_torch(call):
    return {
        name: torch.from_numpy(value) if isinstance(value, np.ndarray) else value
        for name, value in call.items()
    }


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_dynamic_mode_gives_the_bits_of_its_formula(dtype):
    call = dynamic_operands(dtype)
    found = ccv.varlen_causal_conv(**call)
    for result, expected in zip(found, dynamic_reference(**call), strict=False):
        assert result.tobytes() == expected.tobytes()


def test_the_dynamic_mode_compiles_and_maps():
    call = to_torch(dynamic_operands(np.float16))
    expected = ccv.varlen_causal_conv(**call)
    compiled = torch.compile(ccv.varlen_causal_conv, fullgraph=True)
    assert_identical(compiled(**call), expected)
    torch.library.opcheck(torch.ops.ccv.varlen_causal_conv.default, (), call)
    batch = torch.stack([call["kernel_delta"] * 0, call["kernel_delta"]])
    mapped = torch.vmap(
        lambda d: ccv.varlen_causal_conv(**call | {"kernel_delta": d})[0]
    )
    assert_identical(mapped(batch)[1], expected[0])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"group_size": 0}, ValueError, "C12: group_size: expected at least 1"),
        ({"group_size": 4.0}, TypeError, "C12: group_size: expected an integer"),
        ({"group_size": 8}, ValueError, "C12: kernel_delta: expected shape"),
        ({"delta_offset": 3}, ValueError, "C12: delta_offset: expected 0 to J - 2 = 2"),
        ({"previous_mask": None}, ValueError, "C12: previous_mask"),
        ({"previous_mask": noise(76)}, ValueError, "C12: previous_mask"),
        ({"weight": noise(40, 2)}, TypeError, "C12: weight: expected element type f16"),
        ({"kernel_delta": noise(76, 4, 10)}, TypeError, "C7: kernel_delta"),
    ],
)
def test_a_broken_dynamic_call_writes_nothing(change, error, message):
    call = dynamic_operands(np.float16)
    out, state = np.ones_like(call["input"]), call["initial_state"].copy()
    with pytest.raises(error, match=message):
        ccv.varlen_causal_conv(
            **call | change, out=out, final_state=call["initial_state"]
        )
    assert (out == 1).all() and (state == call["initial_state"]).all()


@pytest.mark.parametrize("pool_type", [bfloat16, np.float32])
def test_a_ring_gives_the_bits_of_one_call(pool_type):
    x, weight = noise(23, 37, dtype=bfloat16), noise(37, 4, dtype=bfloat16)
    expected = ccv.varlen_causal_conv(
        x, weight, [0, 23], None, None, activation="silu"
    )[0]
    pool, done = np.zeros((2, 37, 5), pool_type), 0
    for length in (1, 1, 7, 2, 1, 5, 6):
        y, _ = ccv.pooled_causal_conv(
            x[done:], weight, [0, length], None, pool, [1], activation="silu",
            state_layout="ring", cursor=[done], pad_slot=0,
        )  # fmt: skip
        assert y[:length].tobytes() == expected[done : done + length].tobytes()
        done += length
    np.testing.assert_array_equal(pool[1].T, x[[20, 21, 22, 18, 19]].astype(pool_type))
    assert not pool[0].any()


def test_tuning_leaves_a_pool_alone_and_the_first_call_runs_once():
    x, weight, pool = noise(2, 24), noise(24, 6), noise(1, 24, 7)
    call = (x, weight, [0, 2], None, pool, [0])
    options = {"state_layout": "draft", "cursor": [2]}
    ccv.tune(ccv.pooled_causal_conv, *call, **options, time_limit=1, progress=False)
    ccv.pooled_causal_conv(*call, **options)
    old = noise(1, 24, 7)[0]
    np.testing.assert_array_equal(pool[0], np.hstack([old[:, 2:6], x.T, old[:, 6:]]))


def test_cursors_and_lengths_compile_nothing_new():
    x, weight, pool = noise(9, 16), noise(16, 3), noise(2, 16, 11)

    def step(length, cursor):
        ccv.pooled_causal_conv(
            x[:length],
            weight,
            [0, length],
            None,
            pool,
            [0],
            state_layout="draft",
            cursor=cursor,
        )

    step(1, [1])
    before = ccv.cache_info()
    step(9, np.int32([0, 10])[1:])
    assert ccv.cache_info() == before


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"cursor": [1, 4]},
            ValueError,
            r"R7: cursor\[1\]: expected 1 to W - P \+ 1 = 3, found 4",
        ),
        ({"cursor": [1, 2**32 + 1]}, ValueError, "cursor"),
        (
            {"cumulative_sequence_length": [0, 1, 5]},
            ValueError,
            "R7: sequence 1: .* found 4",
        ),
        ({"cursor": None}, ValueError, "C5: cursor"),
        ({"state_layout": "Draft"}, ValueError, "C5: state_layout"),
        ({"state_layout": 1}, TypeError, "C5: state_layout: expected a string"),
        ({"pad_slot": 2**32}, ValueError, "C5: pad_slot"),
        ({"write_slots": [0, 1]}, ValueError, "C5: write_slots"),
    ],
)
def test_a_broken_pooled_call_writes_nothing(change, error, message):
    pool, out = noise(2, 8, 5), np.ones((5, 8), np.float32)
    call = {
        "cumulative_sequence_length": [0, 2, 5],
        "state_layout": "draft",
        "cursor": [1, 3],
    }
    with pytest.raises(error, match=message):
        ccv.pooled_causal_conv(
            noise(5, 8),
            noise(8, 4),
            bias=None,
            state_pool=pool,
            slots=[0, 1],
            out=out,
            **call | change,
        )
    assert (out == 1).all() and (pool == noise(2, 8, 5)).all()


@pytest.mark.slow
def test_a_compiled_step_takes_a_cursor_a_pad_slot_and_an_f32_pool():
    x, weight, offsets, bias, state = tensors(torch.bfloat16)
    slots, cursor = integers(2, 1, 0, 3), integers(7, 0, 1, 2)

    def step(pool):
        y, _ = ccv.pooled_causal_conv(
            x,
            weight,
            offsets,
            bias,
            pool,
            slots,
            state_layout="ring",
            cursor=cursor,
            pad_slot=0,
        )
        ccv.commit_state(pool, slots, y[:8].view(4, 2, -1), [1, 0, 2, 2], pad_slot=0)
        return y, pool

    found = torch.compile(step, fullgraph=True)(state.float())
    assert_identical(found, step(state.float()))
    assert_identical(found[1][0], state[0].float())
