import ml_dtypes
import numpy as np
import pytest
import torch
from support import assert_matches, operands, reference, run_python
from torch.fx.experimental.proxy_tensor import make_fx

import ccv
import ccv.torch


def tensors(dtype=torch.float32, **sizes):
    converted = map(torch.from_numpy, operands(**sizes).values())
    return [t.to(dtype) if t.is_floating_point() else t for t in converted]


def to_numpy(tensor):
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.detach().numpy()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_tensors_in_tensors_out(dtype):
    call = tensors(dtype, channels=2100)
    call[2] = call[2].long()
    results = ccv.varlen_causal_conv(*call, activation="silu")
    expected = reference(*map(to_numpy, call), activation="silu")
    assert_matches([to_numpy(result) for result in results], expected)


def test_refuses_what_it_would_misread():
    x, *others = tensors()
    with pytest.raises(TypeError, match=r"C7: input: .* torch\.float64"):
        ccv.varlen_causal_conv(x.double(), *others)
    with pytest.raises(TypeError, match="negated"):
        ccv.varlen_causal_conv(torch.complex(x, x).conj().imag, *others)
    with pytest.raises((RuntimeError, BufferError)):
        ccv.varlen_causal_conv(x.to_sparse(), *others)


def integers(*values):
    return torch.tensor(values, dtype=torch.int32)


def test_opcheck():
    x, weight, offsets, bias, state = tensors()
    counts, slots = integers(2, 0, 1, 1), integers(3, -1, 0, 1)
    ops = torch.ops.ccv
    for op, arguments in [
        (ops.varlen_causal_conv, (x, weight, offsets, None, state)),
        (
            ops.varlen_causal_conv,
            (x, weight, offsets, bias, state, counts, "silu", 1, 2),
        ),
        (ops.pooled_causal_conv, (x, weight, offsets, bias, state, slots)),
        (ops.commit_state, (state, slots, torch.rand(4, 2, 37), counts, slots > 0)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def serve(x, weight, offsets, bias, state, pool, slots):
    y, _, _ = ccv.varlen_causal_conv(
        x * 2, weight, offsets, bias, state, final_state=state
    )
    z, drafts = ccv.pooled_causal_conv(
        y, weight, offsets, None, pool, slots, [2, 2, 2, 2],
        write_slots=[-1, -1, -1, -1], activation="silu", state_update_capacity=2,
    )  # fmt: skip
    ccv.commit_state(pool, slots, drafts, slots.clamp(0, 1))
    return z + 1


def test_compiles_as_one_graph():
    compiled = torch.compile(serve, fullgraph=True, dynamic=True)
    for lengths in [(5, 0, 1, 70), (1, 2, 3, 4)]:
        eager, traced = (
            [*tensors(lengths=lengths), torch.ones(5, 37, 4), integers(4, -1, 0, 2)]
            for _ in range(2)
        )
        torch.testing.assert_close(compiled(*traced), serve(*eager), rtol=0, atol=0)
        torch.testing.assert_close(traced, eager, rtol=0, atol=0)


def test_a_first_call_may_be_under_compile():
    run_python("""
        import torch, ccv
        def step(x, weight, state):
            return ccv.varlen_causal_conv(x, weight, [0, 2], None, state)[0]
        step = torch.compile(step, fullgraph=True, backend="eager")
        y = step(torch.ones(2, 1), torch.ones(1, 2), torch.zeros(1, 1, 1))
        assert y.tolist() == [[1], [2]]
    """)


def test_a_tracer_sees_the_op():
    graph = make_fx(lambda *call: ccv.varlen_causal_conv(*call)[0])(*tensors())
    assert "ccv.varlen_causal_conv" in graph.code


@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_forward_pass_works_and_a_gradient_is_an_error(is_compiled):
    x, weight, *others = tensors()

    def forward(weight):
        return ccv.varlen_causal_conv(x, weight, *others)[0]

    expected = forward(weight)
    if is_compiled:
        forward = torch.compile(forward, fullgraph=True, backend="aot_eager")
    y = forward(torch.nn.Parameter(weight))
    assert torch.equal(y, expected)
    with pytest.raises(RuntimeError, match="ccv computes no gradients"):
        y.sum().backward()


def test_no_gradient_is_lost_in_a_pool():
    x, weight, offsets, bias, pool = tensors()
    slots = [0, 1, 2, 3]
    y, _ = ccv.pooled_causal_conv(
        x, weight.requires_grad_(), offsets, bias, pool, slots
    )
    with pytest.raises(RuntimeError, match="ccv"):
        y.sum().backward()
    with pytest.raises(RuntimeError, match="ccv computes no gradients"):
        ccv.pooled_causal_conv(x.requires_grad_(), weight, offsets, bias, pool, slots)


def test_autograd_notices_an_update_in_place():
    call = tensors()
    loss = (torch.ones(3, requires_grad=True) * call[-1]).sum()
    ccv.varlen_causal_conv(*call, final_state=call[-1])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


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


def test_bits_match_numpys():
    call = tensors()
    from_numpy = ccv.varlen_causal_conv(*map(to_numpy, call))[0]
    np.testing.assert_array_equal(ccv.varlen_causal_conv(*call)[0], from_numpy)
