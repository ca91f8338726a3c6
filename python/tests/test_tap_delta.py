"""Taps that change with each token, from Python and under autograd."""

import numpy as np
import pytest
import torch
from gradient_support import assert_right_gradients, differentiate, formula
from support import noise
from torch.testing import assert_close
from torch_support import assert_identical

import ccv
import ccv.torch


def create_call(dtype=torch.float32, taps=4, dilation=1, **changes):
    torch.manual_seed(0)
    return {
        "input": torch.randn(24, 12, dtype=dtype),
        "weight": torch.randn(12, taps, dtype=dtype) / taps,
        "cumulative_sequence_length": torch.tensor(
            [0, 2, 2, 23, 24], dtype=torch.int32
        ),
        "bias": torch.randn(12, dtype=dtype),
        "initial_state": torch.randn(4, 12, (taps - 1) * dilation, dtype=dtype),
        "tap_delta": torch.randn(24, 3, taps, dtype=dtype) / taps,
        "group_size": 4,
        "dilation": dilation,
        "activation": "silu",
    } | changes


def create_grads(call):
    return [torch.randn_like(r) for r in ccv.varlen_causal_conv(**call)[:2]]


def test_it_follows_the_formula_and_a_pool_gives_the_same_bits():
    call = create_call(dilation=2)
    output, state, _ = ccv.varlen_causal_conv(**call)
    assert_close((output, state), formula(**call))
    pool = call.pop("initial_state")
    assert_identical(
        ccv.pooled_causal_conv(**call, state_pool=pool, slots=None)[0], output
    )
    assert_identical(pool, state)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"dtype": torch.bfloat16, "taps": 3, "dilation": 3},
        {"dtype": torch.float16, "tap_delta": torch.ones(24, 3, 4) / 3},
        {"taps": 1, "activation": None, "bias": None},
        {
            "initial_state": None,
            "cumulative_sequence_length": None,
            "tokens_per_sequence": 2,
        },
        dict.fromkeys(
            ("input_gate", "output_gate", "residual"), torch.ones(24, 12) / 3
        ),
    ],
)
def test_gradients(changes):
    call = create_call(**changes)
    output_grad, state_grad = create_grads(call)
    for grads in ([output_grad, state_grad], [output_grad, None], [None, state_grad]):
        assert_right_gradients(ccv.varlen_causal_conv, call, grads)
    assert_right_gradients(ccv.varlen_causal_conv, call, [output_grad], ["tap_delta"])


def test_a_stacked_batch_has_the_same_gradients():
    call = create_call(cumulative_sequence_length=None, tokens_per_sequence=6)
    grads = create_grads(call)

    def stacked(input, **others):
        output, state, _ = ccv.varlen_causal_conv(input.view(4, 6, 12), **others)
        return output.flatten(0, 1), state

    assert_right_gradients(stacked, call, grads)


def test_a_batch_with_no_tokens_has_gradients():
    call = create_call(input=torch.ones(0, 12), tap_delta=torch.ones(0, 3, 4))
    call["cumulative_sequence_length"] *= 0
    for given in (call, call | {"initial_state": None}):
        assert_right_gradients(ccv.varlen_causal_conv, given, create_grads(given))


def test_an_infinity_reaches_only_the_gradients_that_touch_it():
    call = create_call(activation=None)
    call["input"][1, 0] = call["initial_state"][2, 5, 0] = torch.inf
    grads = create_grads(call)
    found = differentiate(ccv.varlen_causal_conv, call, grads)
    assert_close(found, differentiate(formula, call, grads), equal_nan=True)
    assert found["tap_delta"].isinf().sum() == 2


def test_second_derivatives():
    def penalize(function):
        def run(**call):
            output = function(**call)[0].square().sum()
            return torch.autograd.grad(output, call["tap_delta"], create_graph=True)

        return differentiate(run, create_call(), [torch.ones(24, 3, 4)])

    assert_close(
        penalize(ccv.varlen_causal_conv), penalize(formula), rtol=1e-4, atol=1e-4
    )


@pytest.mark.slow
def test_it_trains_when_compiled():
    call = create_call()
    torch.library.opcheck(torch.ops.ccv.varlen_causal_conv.default, (), call)
    compiled = torch.compile(
        lambda **given: ccv.varlen_causal_conv(**given)[:2],
        fullgraph=True,
        dynamic=True,
    )
    assert_right_gradients(compiled, call, create_grads(call))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"group_size": 5},
            ValueError,
            "C12: group_size: expected a divisor of C = 12",
        ),
        ({"group_size": 6}, ValueError, r"C15: tap_delta: .* = \[24, 2, 4\]"),
        ({"tap_delta": None}, ValueError, "C12: group_size: expected 1 without"),
        ({"tap_delta": noise(24, 3, 4, dtype=np.float16)}, TypeError, "C7: tap_delta"),
    ],
)
def test_a_broken_call_is_refused(change, error, message):
    with pytest.raises(error, match=message):
        ccv.varlen_causal_conv(**create_call(**change))
