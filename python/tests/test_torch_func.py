"""Gradients under torch.func."""

import functools

import pytest
import torch
from gradient_support import formula
from test_compat_gradients import SEQ_IDX, convolve, convolve_exactly, create_call
from torch.func import functionalize, grad, jacrev, vjp, vmap
from torch.testing import assert_close
from torch_support import integers, tensors

import ccv

assert_near = functools.partial(assert_close, rtol=1e-4, atol=1e-4)
X, WEIGHT, OFFSETS, BIAS, STATE = tensors(lengths=(3, 0, 2), channels=5)
ALL, OF_X = (0, 1, 2, 3), (0, None, None, None)


def bind(function):
    def run(x, weight, bias, state):
        return function(x, weight, OFFSETS, bias, state, activation="silu")[:2]

    return run


def measure(run):
    return lambda *operands: sum(result.sin().sum() for result in run(*operands))


def stack(tensor):
    return torch.stack([tensor, -tensor, 2 * tensor])


def pull_back(run, *operands):
    results, pull = vjp(run, *operands)
    return pull(tuple(result.cos() for result in results))


def through_autograd(run, x, weight, *others):
    """As in meta-learning, where autograd differentiates a step of torch.func."""
    weight = weight.clone().requires_grad_()
    inner = grad(measure(run))(x, weight, *others)
    return torch.autograd.grad(inner.square().sum(), weight)


TRANSFORMS = {
    "grad": lambda run, *a: grad(measure(run), ALL)(*a),
    "vjp": pull_back,
    "jacrev": lambda run, *a: jacrev(run, ALL)(*a),
    "per sample": lambda run, x, *a: vmap(grad(measure(run), ALL), OF_X)(stack(x), *a),
    "grad of vmap": lambda run, x, *a: grad(measure(vmap(run, OF_X)), ALL)(
        stack(x), *a
    ),
    "second": lambda run, x, w, *a: grad(
        lambda w: grad(measure(run))(x, w, *a).square().sum()
    )(w),
    "through autograd": through_autograd,
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_each_transform(transform):
    operands, before = (X, WEIGHT, BIAS, STATE), ccv.launch_count()
    found = transform(bind(ccv.varlen_causal_conv), *operands)
    assert ccv.launch_count() > before + 1
    assert_near(found, transform(bind(formula), *operands))


@pytest.mark.parametrize("name", ["grad", "per sample", "grad of vmap"])
@pytest.mark.parametrize("has_states", [False, True])
@pytest.mark.parametrize("seq_idx", [None, SEQ_IDX], ids=["dense", "packed"])
def test_causal_conv1d_fn(seq_idx, has_states, name):
    call, _ = create_call(seq_idx, has_states=True)

    def differentiate(function):
        def run(x, weight, bias, state):
            state = state if has_states else None
            return function(x, weight, bias, state, seq_idx, "silu", has_states)

        return TRANSFORMS[name](run, *list(call.values())[:4])

    assert_near(differentiate(convolve), differentiate(convolve_exactly))


def test_a_state_that_is_updated_in_place():
    def run(x, weight, bias, state):
        state = state.clone()
        return ccv.varlen_causal_conv(
            x, weight, OFFSETS, bias, state, activation="silu", final_state=state
        )[:2]

    operands = (X, WEIGHT, BIAS, STATE)
    assert_near(*(TRANSFORMS["grad"](f, *operands) for f in (run, bind(formula))))


def test_functionalize_leaves_a_parameter_its_gradient():
    weight, others = torch.nn.Parameter(WEIGHT.clone()), (BIAS, STATE)
    found, expected = (
        torch.autograd.grad(functionalize(measure(bind(f)))(X, weight, *others), weight)
        for f in (ccv.varlen_causal_conv, formula)
    )
    assert_near(found, expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["grad", "per sample"])
def test_a_compiled_transform(name):
    operands = (X, WEIGHT, BIAS, STATE)
    compiled = torch.compile(TRANSFORMS[name], backend="aot_eager", fullgraph=True)
    assert_near(
        compiled(bind(ccv.varlen_causal_conv), *operands),
        TRANSFORMS[name](bind(formula), *operands),
    )


def test_a_pool_refuses_and_is_not_written():
    pool, slots = STATE.clone(), integers(0, 1, 2)

    def run(weight):
        return ccv.pooled_causal_conv(X, weight, OFFSETS, None, pool, slots)[0].sum()

    with pytest.raises(RuntimeError, match="pool|in-place"):
        grad(run)(WEIGHT)
    assert pool.equal(STATE)
