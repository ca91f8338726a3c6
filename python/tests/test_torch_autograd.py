"""What has no derivative still runs forward, and is never silently wrong."""

import pytest
import torch
from support import run_python
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch_support import assert_identical, expect, tensors

import ccv
from ccv.compat import causal_conv1d_fn, causal_conv1d_update

NO_GRADIENTS = "ccv computes no gradients with a pool"


def compile_if(is_compiled, function):
    if not is_compiled:
        return function
    return torch.compile(function, fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_pooled_call_works_and_its_gradient_is_an_error(is_compiled):
    x, weight, offsets, bias, pool = tensors()

    def forward(weight):
        return ccv.pooled_causal_conv(x, weight, offsets, bias, pool.clone(), None)[0]

    y = compile_if(is_compiled, forward)(torch.nn.Parameter(weight))
    assert torch.equal(y, forward(weight))
    with pytest.raises(RuntimeError, match=NO_GRADIENTS):
        y.sum().backward()


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_capture_has_no_gradient(is_compiled):
    x, *others = tensors()

    def forward(x, uses_capture):
        y, _, capture = ccv.varlen_causal_conv(
            x, *others, [2, 2, 2, 2], state_update_capacity=2
        )
        return y.sum() + capture.sum() if uses_capture else y.sum()

    forward = compile_if(is_compiled, forward)
    x.requires_grad_()
    expected = torch.autograd.grad(ccv.varlen_causal_conv(x, *others)[0].sum(), x)
    assert_identical(torch.autograd.grad(forward(x, False), x), expected)
    loss = forward(x, True)
    with pytest.raises(RuntimeError, match="no gradient of state_update"):
        loss.backward()


def test_no_gradient_is_lost_in_a_pool():
    x, weight, offsets, bias, pool = tensors()
    slots = [0, 1, 2, 3]
    y, _ = ccv.pooled_causal_conv(
        x, weight.requires_grad_(), offsets, bias, pool, slots
    )
    with pytest.raises(RuntimeError, match=NO_GRADIENTS):
        y.sum().backward()
    with pytest.raises(RuntimeError, match=NO_GRADIENTS):
        ccv.pooled_causal_conv(x.requires_grad_(), weight, offsets, bias, pool, slots)


def update(pool, x):
    causal_conv1d_update(x.T[None], pool, torch.ones(8, 4))


def gate(pool, x):
    ccv.pooled_causal_conv(
        x.detach(), torch.ones(8, 4), [0, 5], None, pool, [0], input_gate=x
    )


def commit(pool, x):
    ccv.commit_state(pool, [0], x[None], [5])


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("write", [update, gate, commit])
def test_a_gradient_through_a_pool_is_an_error(write, is_compiled):
    def step(pools, x):
        write(pools[1], x)

    scale, pools = torch.ones((), requires_grad=True), torch.zeros(2, 1, 8, 3)
    compile_if(is_compiled, step)(pools, torch.ones(5, 8) * scale)
    x = torch.ones(1, 8, 2) * scale
    loss = causal_conv1d_fn(x, torch.ones(8, 4), initial_states=pools[1]).sum()
    assert loss == 64
    with pytest.raises(RuntimeError, match=NO_GRADIENTS):
        torch.autograd.grad(loss, scale)


def test_layers_may_take_their_pools_from_one_array():
    weight, pools = torch.nn.Parameter(torch.ones(8, 2)), torch.zeros(3, 1, 8, 1)
    for _ in range(2):
        x = torch.ones(1, 8)
        for pool in pools:
            x = causal_conv1d_update(x, pool, weight)
    assert x.unique().tolist() == [4]
    with pytest.raises(RuntimeError, match=NO_GRADIENTS):
        pools.sum().backward()


def test_no_gradient_reaches_what_a_pool_held_before():
    *call, learned = tensors()
    pool = learned.requires_grad_() * 2
    ccv.pooled_causal_conv(*call, pool, None)
    with pytest.raises(RuntimeError, match=NO_GRADIENTS):
        pool.sum().backward()
    with pytest.raises(RuntimeError, match=NO_GRADIENTS):
        ccv.pooled_causal_conv(*call, learned, None)


@pytest.mark.parametrize("is_pooled", [False, True])
@pytest.mark.parametrize("is_dispatched", [False, True])
def test_autograd_notices_an_update_in_place(is_pooled, is_dispatched):
    *call, state = tensors()
    call[1].requires_grad_(is_dispatched)
    loss = (torch.ones(3, requires_grad=True) * state).sum()
    if is_pooled:
        ccv.pooled_causal_conv(*call, state, None)
    else:
        ccv.varlen_causal_conv(*call, state, final_state=state)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_modules_own_weights_need_no_no_grad(is_compiled):
    layers = [torch.nn.Conv1d(8, 8, 4, padding=3, groups=8) for _ in range(2)]

    def generate(x, next_x):
        for layer in layers:
            x, state = causal_conv1d_fn(
                x, layer.weight, layer.bias, return_final_states=True
            )
            next_x = causal_conv1d_update(next_x, state, layer.weight, layer.bias)
        return torch.cat([x, next_x[..., None]], dim=2)

    expected = x = torch.randn(2, 8, 41)
    for layer in layers:
        expected = layer(expected)[..., :41]
    assert_close(compile_if(is_compiled, generate)(x[..., :40], x[..., 40]), expected)


def test_the_first_call_with_a_parameter_imports_nothing_slow():
    run_python("""
        import sys, torch, ccv
        weight = torch.nn.Parameter(torch.ones(2, 4))
        ccv.compat.causal_conv1d_update(torch.ones(1, 2), torch.ones(1, 2, 3), weight)
        ccv.compat.causal_conv1d_fn(torch.ones(1, 2, 5), weight)
        slow = {"sympy", "torch._dynamo", "torch.distributed.tensor"}
        assert not slow & set(sys.modules), slow & set(sys.modules)
    """)


def test_a_process_that_used_the_dispatcher_ends_in_silence(capfd):
    run_python("""
        import torch, ccv
        weight = torch.nn.Parameter(torch.ones(2, 4))
        ccv.compat.causal_conv1d_update(torch.ones(1, 2), torch.ones(1, 2, 3), weight)
    """)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("position", [0, 1, 3, 4])
def test_a_tangent_is_an_error(position):
    call = tensors()
    before = call[4].clone()
    with forward_ad.dual_level():
        call[position] = forward_ad.make_dual(call[position], call[position] + 1)
        with pytest.raises(NotImplementedError, match="ccv computes no tangents"):
            ccv.varlen_causal_conv(*call)
        with torch.no_grad(), pytest.raises(NotImplementedError, match="tangents"):
            ccv.pooled_causal_conv(*call, None)
    assert torch.equal(call[4], before)


def test_operands_without_tangents_work_beside_others():
    call = tensors()
    with forward_ad.dual_level():
        assert_close(ccv.varlen_causal_conv(*call)[:2], expect(*call))


def test_torch_func_computes_no_tangents():
    x, *others = tensors(lengths=[2], channels=2)
    with pytest.raises(RuntimeError, match="ccv computes no tangents"):
        torch.func.jacfwd(lambda x: ccv.varlen_causal_conv(x, *others)[0].sum())(x)


def test_torch_func_derives_what_only_follows_ccv():
    call = tensors()
    found = torch.func.grad(lambda s: (s * ccv.varlen_causal_conv(*call)[0]).sum())
    assert_close(found(torch.ones_like(call[0])), expect(*call)[0])
