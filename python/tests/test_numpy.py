import platform
import re
import threading
import time

import numpy as np
import pytest
from support import DTYPES, assert_matches, noise, operands, reference

import ccv


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_result(dtype):
    call = operands(dtype, dilation=2) | {
        "capture_count": [9, 1, 1, 2],
        "activation": "silu",
        "dilation": 2,
        "state_update_capacity": 3,
    }
    results = ccv.varlen_causal_conv(**call)
    assert [result.dtype for result in results] == [dtype] * 3
    assert_matches(results, reference(**call))


def test_writes_into_the_arrays_it_is_given():
    call = operands()
    expected = reference(**call)
    out, state = np.empty_like(call["input"]), call["initial_state"]
    results = ccv.varlen_causal_conv(**call, out=out, final_state=state)
    assert results[0] is out and results[1] is state
    assert_matches(results, expected)


@pytest.mark.parametrize("has_adjacent_tokens", [False, True])
def test_a_stacked_batch_has_the_bits_of_a_flat_one(has_adjacent_tokens):
    x, weight, state = noise(3, 40, 20), noise(20, 4), noise(3, 20, 3)
    flat = ccv.varlen_causal_conv(
        x.reshape(120, 20), weight, None, None, state, tokens_per_sequence=40
    )
    if has_adjacent_tokens:
        x = x.swapaxes(1, 2).copy().swapaxes(1, 2)
    output, final_state, _ = ccv.varlen_causal_conv(x, weight, None, None, state)
    pooled, _ = ccv.pooled_causal_conv(x, weight, None, None, state, None)
    assert output.strides == pooled.strides == x.strides
    for found in (output, pooled):
        np.testing.assert_array_equal(found.reshape(120, 20), flat[0])
    for found in (final_state, state):
        np.testing.assert_array_equal(found, flat[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cumulative_sequence_length": [0, 6]}, r"C1: input: expected shape \[N, C\]"),
        ({"residual": np.zeros((2, 3, 4), "f")}, r"C1: .*\[N, C\] with residual"),
        ({"tokens_per_sequence": 2}, "C3: tokens_per_sequence: expected 0 or L = 3"),
        ({"out": np.zeros((6, 4), "f")}, r"C11: output: expected shape \[B, L, C\]"),
    ],
)
def test_a_stacked_batch_is_refused_by_name(change, message):
    call = {"cumulative_sequence_length": None, "bias": None, "initial_state": None}
    with pytest.raises(ValueError, match=message):
        ccv.varlen_causal_conv(noise(2, 3, 4), noise(4, 2), **call | change)


def unaligned(array):
    records = np.zeros(array.shape, [("pad", np.uint8), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


@pytest.mark.parametrize(
    "lay_out",
    [
        np.asfortranarray,
        lambda array: np.flip(np.flip(array).copy()),
        lambda array: np.repeat(array, 2, axis=-1)[..., 1::2],
        lambda array: array.astype(array.dtype.newbyteorder()),
        unaligned,
    ],
)
def test_any_layout_gives_the_same_bits(lay_out):
    call = operands(np.float16)
    expected = ccv.varlen_causal_conv(**call)
    call = {name: lay_out(array) for name, array in call.items()}
    out, state = lay_out(np.zeros_like(expected[0])), call["initial_state"]
    ccv.varlen_causal_conv(**call, out=out, final_state=state)
    np.testing.assert_array_equal(out, expected[0])
    np.testing.assert_array_equal(state, expected[1])


@pytest.mark.parametrize("offsets", [[0, 2, 4], (0, 2, 4), range(0, 5, 2)])
def test_other_spellings(offsets):
    call = operands(lengths=(2, 2))
    expected = reference(**call)
    call["weight"] = call["weight"][:, 0]
    call["input"].flags.writeable = False
    for spelling in (offsets, np.array(offsets, np.int64), list(np.array(offsets))):
        call["cumulative_sequence_length"] = spelling
        assert_matches(ccv.varlen_causal_conv(**call), expected)


def test_speculation_in_a_pool():
    x, weight, pool = noise(7, 20), noise(20, 3), noise(5, 20, 4)
    before, started = pool.copy(), [True, False, True]
    output, drafts = ccv.pooled_causal_conv(
        x, weight, [0, 3, 5, 6], None, pool, [4, 1, -1], [3, 2, 1],
        has_initial_state=started, write_slots=[-1] * 3, state_update_capacity=3,
    )  # fmt: skip
    np.testing.assert_array_equal(pool, before)
    states = np.stack([before[4, :, 2:], np.zeros((20, 2))])
    assert_matches([output], reference(x, weight, [0, 3, 5], None, states)[:1])

    flags = np.array(started)
    ccv.commit_state(pool, [4, 1, -1], drafts, [2, 1, 0], has_initial_state=flags)
    before[4] = np.concatenate([before[4, :, 2:], x[:2].T], axis=1)
    before[1] = np.concatenate([np.zeros((20, 3)), x[3:4].T], axis=1)
    np.testing.assert_array_equal(pool, before)


OFFSETS = "cumulative_sequence_length"


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"input": None}, TypeError, "C7: input: .* found None"),
        ({"input": [[1.0]]}, TypeError, "C7: input: .* found list"),
        ({"input": "text"}, TypeError, "C7: input: .* found str"),
        ({"input": np.zeros((4, 37))}, TypeError, "C7: input: .* found float64"),
        ({"input": np.zeros((4, 37), object)}, TypeError, "C7: input: .* object"),
        ({"input": noise(4)}, ValueError, "C1: input"),
        ({"input": noise(4, 1, 1, 37)}, ValueError, "C1: input: .* rank 4"),
        ({"weight": None}, ValueError, "C2: weight"),
        ({"weight": noise(37, 1025)}, ValueError, "limit: weight"),
        ({"bias": noise(36)}, ValueError, "C4: bias"),
        ({"bias": noise(37, dtype=np.float16)}, TypeError, "C7: bias"),
        ({"initial_state": noise(1, 37, 2)}, ValueError, "C5: initial_state"),
        ({"initial_state": None, "dilation": 2**50}, ValueError, "limit: dilation"),
        ({"initial_state": None, "dilation": 2**62}, ValueError, "limit: dilation"),
        ({OFFSETS: []}, ValueError, "C3"),
        ({OFFSETS: [0.0, 4.0]}, TypeError, "C3: .* a list of float"),
        ({OFFSETS: noise(2)}, TypeError, "C3"),
        ({OFFSETS: [0, 2**32 + 4]}, ValueError, "C3: .* fits int32"),
        ({OFFSETS: [0, 2**64 + 4]}, ValueError, "C3: .* fits int32"),
        ({OFFSETS: np.array([0, 2**32 + 4])}, ValueError, "C3: .* fits int32"),
        ({OFFSETS: [1, 4]}, ValueError, "R1"),
        ({OFFSETS: [0, 5]}, ValueError, "R3"),
        ({"capture_count": [1]}, ValueError, "C6"),
        ({"activation": "relu"}, ValueError, "C8"),
        ({"activation": "silu\0"}, ValueError, "C8"),
        ({"activation": "\N{SNOWMAN}" * 999}, ValueError, "C8"),
        ({"activation": 1}, TypeError, "C8"),
        ({"dilation": 0}, ValueError, "C9"),
        ({"dilation": 1.0}, TypeError, "C9"),
        ({"dilation": 2**70}, ValueError, "C9"),
        ({"state_update_capacity": 2**50}, ValueError, "C10"),
        ({"out": noise(5, 37)}, ValueError, "C11: output"),
        ({"out": np.broadcast_to(noise(37), (4, 37))}, ValueError, "read-only"),
    ],
)
def test_refuses_and_writes_nothing(change, error, message):
    state = np.full((1, 37, 3), 9, np.float32)
    with pytest.raises(error, match=message):
        ccv.varlen_causal_conv(**operands(lengths=[4]) | change, final_state=state)
    assert (state == 9).all()


def test_refuses_overlap_and_bad_slots():
    call = operands()
    with pytest.raises(ValueError, match="an overlap with input"):
        ccv.varlen_causal_conv(**call, out=call["input"])
    pool, update = noise(2, 4, 3), noise(2, 1, 4)
    with pytest.raises(ValueError, match="R5"):
        ccv.commit_state(pool, [1, 1], update, [1, 1])
    with pytest.raises(ValueError, match="has_initial_state"):
        ccv.commit_state(pool, [0, 1], update, [1, 1], has_initial_state=[2, 0])
    with pytest.raises(TypeError, match="accepted"):
        ccv.commit_state(pool, [0, 1], update, None)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("taps", "dilation"), [(1, 1), (4, 1), (3, 2)])
def test_none_is_a_state_of_zeros_and_no_activation(dtype, taps, dilation):
    call = operands(dtype, taps=taps, dilation=dilation) | {"dilation": dilation}
    call["initial_state"][...] = 0
    results = ccv.varlen_causal_conv(**call | {"initial_state": None}, activation=None)
    assert_matches(results, reference(**call))


def test_column_slices_of_millions_of_rows_do_not_overlap():
    rows = 3_000_000
    both = np.ones((rows, 2), np.float16)
    weight = np.float16([[1, 2]])
    ccv.varlen_causal_conv(both[:, :1], weight, [0, rows], None, None, out=both[:, 1:])
    assert both[0].tolist() == [1, 2] and (both[1:] == [1, 3]).all()


def test_precompiles_and_shows_a_kernel_without_running_it():
    call = operands(taps=7, lengths=[1], channels=2)
    out = np.zeros_like(call["input"])
    before = ccv.cache_info().compiled
    ccv.precompile(ccv.varlen_causal_conv, **call, out=out)
    assert ccv.cache_info().compiled == before + 1
    for stage, expected in {"linalg": "linalg.generic", "asm": "ccv_kernel:"}.items():
        assert expected in ccv.kernel_source(stage, ccv.varlen_causal_conv, **call)
    assert not out.any()

    ccv.varlen_causal_conv(**operands(taps=7))
    assert ccv.cache_info().compiled == before + 1
    with pytest.raises(ValueError, match="stage"):
        ccv.kernel_source("call", ccv.varlen_causal_conv, **call)


def test_releases_the_gil():
    call = operands(lengths=[4000], channels=512, taps=1024)
    ccv.precompile(ccv.varlen_causal_conv, **call)
    worker = threading.Thread(target=ccv.varlen_causal_conv, kwargs=call)
    worker.start()
    naps = 0
    while worker.is_alive():
        time.sleep(0.0001)
        naps += 1
    assert naps > 10


def test_settings_are_checked():
    with pytest.raises(ValueError):
        ccv.set_num_threads(0)
    with pytest.raises(TypeError):
        ccv.set_num_threads(1.5)
    with pytest.raises(ValueError, match="device"):
        ccv.check_status("tpu")


def test_equal_lengths_need_no_index_arrays():
    call = operands(lengths=[5] * 3) | {"capture_count": [2, 0, 1]}
    expected = reference(**call, state_update_capacity=2)
    call |= {OFFSETS: None, "tokens_per_sequence": 5, "state_update_capacity": 2}
    assert_matches(ccv.varlen_causal_conv(**call), expected)

    spare = noise(2, 37, 3)
    pool = np.concatenate([call.pop("initial_state"), spare])
    output, update = ccv.pooled_causal_conv(**call, state_pool=pool, slots=None)
    assert_matches([output, pool[:3], update], expected)
    np.testing.assert_array_equal(pool[3:], spare)
    with pytest.raises(ValueError, match="C5: state_pool: .* at least B = 3"):
        ccv.pooled_causal_conv(**call, state_pool=pool[:2], slots=None)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")
@pytest.mark.parametrize(
    ("taps", "dilation"), [(4, 1), (4, 3), (7, 1), (2, 221), (450, 1), (900, 1)]
)
def test_a_kernel_fits_the_stack_that_hosts_are_told_to_have(taps, dilation):
    x, weight = np.ones((1, 3), np.float32), np.ones((3, taps), np.float32)
    call = (ccv.varlen_causal_conv, x, weight, [0, 1], None, None)
    assembly = ccv.kernel_source("asm", *call, dilation=dilation)
    frames = re.findall(r"subq\s+\$(\d+), %rsp", assembly)
    assert 32 << 10 < max(map(int, frames)) < 120 << 10


@pytest.mark.parametrize("writer", ["slots", "write_slots", "commit"])
def test_a_byte_swapped_pool_keeps_what_another_thread_writes(writer):
    pool, x = np.zeros((3, 2, 1), ">f4"), np.ones((1, 2), "f4")

    class Meanwhile:
        """An index, which is read after the pool has been copied."""

        def __index__(self):
            pool[0] = 5
            return 2

    if writer == "commit":
        ccv.commit_state(pool, [Meanwhile()], x[None], [1])
    else:
        slots = {"slots": [0]} | {writer: [Meanwhile()]}
        ccv.pooled_causal_conv(x, np.ones((2, 2), "f4"), [0, 1], None, pool, **slots)
    assert pool[:, 0, 0].tolist() == [5, 0, 1]


def test_launches_are_counted_and_nothing_else():
    call, before = operands(), ccv.launch_count()
    ccv.precompile(ccv.varlen_causal_conv, **call)
    with pytest.raises(ValueError, match="R2"):
        ccv.varlen_causal_conv(
            **call | {"cumulative_sequence_length": [0, 9, 5, 6, 76]}
        )
    assert ccv.launch_count() == before
    ccv.varlen_causal_conv(**call)
    assert ccv.launch_count() == before + 1
