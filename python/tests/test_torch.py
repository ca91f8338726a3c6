"""PyTorch's tensors, in eager calls."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from support import assert_matches, reference, run_python
from torch.testing import assert_close
from torch_support import expect, integers, tensors, to_numpy

import ccv
import ccv.torch


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_tensors_in_tensors_out(dtype):
    call = tensors(dtype, channels=2100)
    call[2] = call[2].long()
    results = ccv.varlen_causal_conv(*call, activation="silu")
    expected = reference(*map(to_numpy, call), activation="silu")
    assert_matches([to_numpy(result) for result in results], expected)


@pytest.mark.skipif(
    not Path("/sys/kernel/mm/transparent_hugepage").exists(),
    reason="this Linux has no transparent huge pages",
)
def test_a_large_result_asks_for_huge_pages():
    # It is too large for malloc to place where NumPy may have asked before.
    x = torch.ones(1, 4096).expand(4096, -1)
    weight = torch.ones(4096, 2)
    output, *_ = ccv.varlen_causal_conv(x, weight, [0, 4096], None, None)
    middle = output[2048].data_ptr()
    mappings = re.findall(
        r"^(\w+)-(\w+) .*?^VmFlags:([^\n]*)",
        Path("/proc/self/smaps").read_text(),
        re.M | re.S,
    )
    (flags,) = (
        f for low, high, f in mappings if int(low, 16) <= middle < int(high, 16)
    )
    assert "hg" in flags.split()


def test_new_results_are_ordinary_tensors():
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        for result in ccv.varlen_causal_conv(*tensors(dtype)):
            assert type(result) is torch.Tensor and result.dtype == dtype
            assert result.device == torch.device("cpu") and not result.is_inference()
            assert result.resize_(10**5).numel() == 10**5
    with torch.inference_mode():
        assert all(r.is_inference() for r in ccv.varlen_causal_conv(*tensors()))


def test_bits_match_numpys():
    call = tensors()
    from_numpy = ccv.varlen_causal_conv(*map(to_numpy, call))[0]
    np.testing.assert_array_equal(ccv.varlen_causal_conv(*call)[0], from_numpy)


def test_refuses_what_it_would_misread():
    x, weight, *others = tensors()
    with pytest.raises(TypeError, match=r"C7: input: .* torch\.float64"):
        ccv.varlen_causal_conv(x.double(), weight, *others)
    with pytest.raises((RuntimeError, BufferError)):
        ccv.varlen_causal_conv(x.to_sparse(), weight, *others)
    # NumPy's input keeps this call from the dispatcher, which would negate.
    with pytest.raises(TypeError, match="weight: .* negated"):
        ccv.varlen_causal_conv(x.numpy(), torch._neg_view(weight), *others)


@pytest.mark.parametrize("position", [0, 1, 3, 4])
def test_a_lazily_negated_operand_is_negative(position):
    call = tensors()
    expected = expect(*call)
    call[position] = torch.complex(call[position], -call[position]).conj().imag
    assert call[position].is_neg()
    assert_close(ccv.varlen_causal_conv(*call)[:2], expected)


def test_a_lazily_negated_destination_gets_the_right_sign():
    *call, state = tensors()
    expected = expect(*call, state)
    out, pool = torch._neg_view(torch.empty_like(call[0])), torch._neg_view(-state)
    ccv.pooled_causal_conv(*call, pool, None, out=out)
    assert_close((out, pool), expected)


def test_a_commit_to_a_lazily_negated_pool():
    pool = torch._neg_view(-torch.tensor([[[1.0, 2.0, 3.0]]]))
    drafts = torch._neg_view(-torch.tensor([[[4.0], [5.0]]]))
    ccv.commit_state(pool, [0], drafts, [1])
    assert pool.tolist() == [[[2, 3, 4]]]


def test_meta_tensors_give_shapes():
    call = [tensor.to("meta") for tensor in tensors(torch.bfloat16)]
    counts = call[2][1:]
    results = ccv.varlen_causal_conv(*call, counts, state_update_capacity=2)
    assert [r.shape for r in results] == [(76, 37), (4, 37, 3), (4, 2, 37)]
    assert all(r.is_meta and r.dtype == torch.bfloat16 for r in results)


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("position", range(5))
def test_one_operand_that_is_not_loaded_yet_is_refused(position, requires_grad):
    call = tensors()
    call[position] = call[position].to("meta")
    call[1].requires_grad_(requires_grad)
    with pytest.raises(ValueError, match="meta"):
        ccv.varlen_causal_conv(*call)
    with pytest.raises(ValueError, match="meta"):
        ccv.pooled_causal_conv(*call, None)


def test_results_come_from_pytorchs_allocator():
    call = tensors()
    with torch.profiler.profile(profile_memory=True) as profiler:
        results = ccv.varlen_causal_conv(*call)
    allocated = sum(event.self_cpu_memory_usage for event in profiler.events())
    assert allocated == sum(result.nbytes for result in results)
    for result in results:
        assert result.untyped_storage().resizable() and not result._is_view()


def test_results_ignore_the_default_device_and_type():
    call = tensors(torch.float16)
    with torch.device("meta"):
        results = ccv.varlen_causal_conv(*call[:4], None)
    assert all(result.is_cpu and result.dtype == torch.half for result in results)


def test_inference_mode():
    *call, pool = tensors()
    expected = expect(*call, pool)
    with torch.inference_mode():
        pool = pool.clone()
        output, _ = ccv.pooled_causal_conv(*call, pool, None)
    assert output.is_inference()
    assert_close((output, pool), expected)


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("length", [2, 8, 64])
def test_the_output_is_laid_out_like_the_input(length, requires_grad):
    x, weight, *others = tensors(lengths=[length])
    weight.requires_grad_(requires_grad)
    for tokens in (x, x.T.contiguous().T):
        output = ccv.varlen_causal_conv(tokens, weight, *others)[0]
        assert output.stride() == tokens.stride()


@pytest.mark.parametrize("requires_grad", [False, True])
def test_none_is_a_state_of_zeros_and_no_activation(requires_grad):
    x, weight, offsets, bias, state = tensors()
    expected = expect(x, weight, offsets, bias, state * 0)
    x[0, 0], expected[0][:4, 0] = torch.nan, torch.nan
    weight.requires_grad_(requires_grad)
    results = ccv.varlen_causal_conv(x, weight, offsets, bias, None, activation=None)
    assert_close(results[:2], expected, equal_nan=True)


def test_opcheck():
    x, weight, offsets, bias, state = tensors()
    counts, slots = integers(2, 0, 1, 1), integers(3, -1, 0, 1)
    transposed = x.T.contiguous().T
    ops = torch.ops.ccv
    for op, arguments in [
        (ops.varlen_causal_conv, (transposed, weight, offsets, None, state)),
        (
            ops.varlen_causal_conv,
            (x, weight, offsets, bias, state, counts, "silu", 1, 2),
        ),
        (ops.pooled_causal_conv, (x, weight, offsets, bias, state, slots)),
        (ops.commit_state, (state, slots, torch.rand(4, 2, 37), counts, slots > 0)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def test_runs_on_pytorchs_threads_and_in_a_forked_child():
    run_python("""
        import os, torch, ccv, support
        torch.set_num_threads(2)
        arrays = support.operands(lengths=[4000], channels=512).values()
        call = [torch.from_numpy(array) for array in arrays]
        expected = ccv.varlen_causal_conv(*call)[0].numpy()
        for task in os.listdir("/proc/self/task"):
            assert "ccv-worker" not in open(f"/proc/self/task/{task}/comm").read()
        if (child := os.fork()) == 0:
            os._exit(int((ccv.varlen_causal_conv(*call)[0].numpy() != expected).any()))
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.slow
def test_may_be_imported_in_a_child_whose_parent_ran_openmp():
    run_python("""
        import os, signal, torch, support
        torch.set_num_threads(2)
        arrays = support.operands(lengths=[4000], channels=512)
        call = [torch.from_numpy(array) for array in arrays.values()]
        call[0].exp()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            import ccv
            results = [result.numpy() for result in ccv.varlen_causal_conv(*call)]
            support.assert_matches(results, support.reference(**arrays))
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    """)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("tokens", [1, 5])
def test_weights_laid_out_as_rows_never_go_stale(dtype, tokens):
    torch.manual_seed(0)
    x, state = torch.randn(tokens, 70, dtype=dtype), torch.randn(1, 70, 3, dtype=dtype)
    conv = torch.nn.Conv1d(70, 70, 4, groups=70, dtype=dtype).requires_grad_(False)
    conv.weight.data = conv.weight.permute(2, 1, 0).contiguous().permute(2, 1, 0)

    def run(weight):
        return ccv.varlen_causal_conv(x, weight, [0, tokens], None, state)[0]

    call = (x, conv.weight, [0, tokens], None, state)
    assert "strided<[1, ?, ?]>" in ccv.kernel_source(
        "ccv", ccv.varlen_causal_conv, *call
    )
    before = run(conv.weight)
    assert torch.equal(before, run(conv.weight.contiguous()))
    loaded = torch.randn(70, 1, 4, dtype=dtype)
    conv.load_state_dict({"weight": loaded}, strict=False)
    assert conv.weight.stride(0) == 1
    assert torch.equal(run(conv.weight), run(loaded))
    assert not torch.equal(run(conv.weight), before)
