"""The gradients of causal_conv1d_fn, with seq_idx and states."""

import itertools

import pytest
import torch
from gradient_support import assert_right_gradients, differentiate, formula
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from torch_support import assert_identical

from ccv.compat import causal_conv1d_fn

C = 21
SEQ_IDX = torch.tensor([
    [3, 5, 5, 5, 5, 9, 9],
    [9, 9, 9, 9, 9, 9, 9],
    [9, 9, -1, -1, -1, -1, -1],
    [-1, -1, 0, 0, -1, 0, -2],
    [-1, -1, -1, -1, -1, -1, -1],
])  # fmt: skip


def convolve(input, weight, bias, initial, seq_idx, activation, returns_states):
    results = causal_conv1d_fn(
        input, weight, bias, seq_idx, initial, returns_states, activation=activation
    )
    return results if returns_states else (results,)


def convolve_exactly(input, weight, bias, initial, seq_idx, activation, returns_states):
    zeros = input.new_zeros(1, C, weight.shape[1] - 1)
    outputs, finals = [], []
    for row, tokens in enumerate(input.mT):
        numbers = [0] * len(tokens) if seq_idx is None else seq_idx[row].tolist()
        state = final = zeros if initial is None else initial[row, None]
        for number, run in itertools.groupby(numbers):
            length = len(list(run))
            x, tokens = tokens[:length], tokens[length:]
            y = torch.zeros_like(x)
            if number >= 0:
                y, final = formula(
                    x, weight, [0, length], bias, state, activation=activation
                )
            outputs.append(y)
            state = zeros
        finals.append(final)
    output = torch.cat(outputs).view(input.mT.shape).mT
    return (output, torch.cat(finals))[: 1 + returns_states]


def create_call(seq_idx, has_states, length=7, taps=4, is_channel_last=True):
    torch.manual_seed(0)
    x, states = torch.randn(5, length, C).mT, torch.randn(2, 5, C, taps - 1)
    call = {
        "input": x if is_channel_last else x.contiguous(),
        "weight": torch.randn(C, taps),
        "bias": torch.randn(C),
        "initial": states[0] if has_states else None,
        "seq_idx": seq_idx,
        "activation": "silu",
        "returns_states": has_states,
    }
    return call, [torch.randn_like(call["input"]), states[1]]


@pytest.mark.parametrize("is_channel_last", [False, True])
@pytest.mark.parametrize("has_states", [False, True])
@pytest.mark.parametrize(
    ("seq_idx", "length"),
    [(None, 2), (None, 40), (SEQ_IDX, 7), (SEQ_IDX.abs(), 7), (SEQ_IDX[:, :1], 1)],
)
def test_gradients(seq_idx, length, has_states, is_channel_last):
    call, grads = create_call(seq_idx, has_states, length, 4, is_channel_last)
    assert_right_gradients(convolve, call, grads, exact=convolve_exactly)

    # To want a gradient changes no bit, and no layout.
    expected = convolve(**call)
    call["weight"].requires_grad_()
    found = convolve(**call)
    assert_identical(found, expected)
    assert length == 1 or found[0].stride() == expected[0].stride()


@pytest.mark.parametrize("taps", [1, 4])
def test_final_states_alone(taps):
    call, grads = create_call(SEQ_IDX, has_states=True, taps=taps)
    assert_right_gradients(convolve, call, [None, grads[1]], exact=convolve_exactly)
    assert_right_gradients(convolve, call, grads, ["initial"], exact=convolve_exactly)
    call["initial"] = None
    assert_right_gradients(convolve, call, grads, exact=convolve_exactly)


@pytest.mark.parametrize("seq_idx", [None, SEQ_IDX])
def test_states_in_place(seq_idx):
    def update(input, weight, bias, initial, seq_idx, activation, returns_states):
        state = initial.clone()
        call = (input, weight, bias, seq_idx, state, True, state, activation)
        return causal_conv1d_fn(*call)[0], state

    call, grads = create_call(seq_idx, has_states=True)
    assert_right_gradients(update, call, grads, exact=convolve_exactly)


@pytest.mark.parametrize("seq_idx", [None, SEQ_IDX])
def test_checkpointing_refuses_to_update_states_twice(seq_idx):
    call, _ = create_call(seq_idx, has_states=True)
    weight, state = call["weight"], call["initial"]

    def block(x):
        return causal_conv1d_fn(x, weight, None, seq_idx, state, True, state)[0]

    y = checkpoint(block, call["input"].requires_grad_(), use_reentrant=False)
    with pytest.raises(RuntimeError, match="in place twice"):
        y.sum().backward()


@pytest.mark.parametrize("has_states", [False, True])
def test_nan_in_padding_reaches_no_gradient(has_states):
    call, grads = create_call(SEQ_IDX, has_states)
    expected = differentiate(convolve, call, grads)
    for tensor in (call["input"], grads[0]):
        tensor.mT[SEQ_IDX < 0] = torch.nan
    found = differentiate(convolve, call, grads)
    assert_identical(found, expected)
    assert not found["input"].mT[SEQ_IDX < 0].any()


@pytest.mark.parametrize("has_states", [False, True])
@pytest.mark.parametrize("seq_idx", [None, SEQ_IDX])
def test_both_passes_compile_as_one_graph(seq_idx, has_states):
    """A whole graph cannot depend on seq_idx, so this takes the path of a GPU."""
    torch.compiler.reset()
    compiled = torch.compile(convolve, fullgraph=True, backend="aot_eager")
    call, grads = create_call(seq_idx, has_states)
    assert_right_gradients(compiled, call, grads, exact=convolve_exactly)


@pytest.mark.parametrize("has_states", [False, True])
def test_a_second_derivative(has_states):
    def derive(function):
        def derived(**call):
            loss = sum(result.sin().sum() for result in function(**call))
            return torch.autograd.grad(loss, call["input"], create_graph=True)

        return derived

    call, grads = create_call(SEQ_IDX, has_states)
    found = differentiate(derive(convolve), call, grads)
    expected = differentiate(derive(convolve_exactly), call, grads, dtype=torch.float64)
    for name, exact in expected.items():
        assert (found[name] - exact).abs().max() <= 1e-5 * exact.abs().max()


def test_a_sequence_for_each_token_costs_no_state_for_each():
    class KeepsFromLooking(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            assert op is not torch.ops.aten._local_scalar_dense.default
            return op(*args, **(kwargs or {}))

    x, weight = torch.randn(1, 2048, 64).mT, torch.randn(64, 4)
    seq_idx = torch.arange(2048)[None] // 500
    with torch.profiler.profile(profile_memory=True) as profile, KeepsFromLooking():
        y = causal_conv1d_fn(x.requires_grad_(), weight.requires_grad_(), None, seq_idx)
        y.backward(x.detach())
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert largest == x.nbytes


@pytest.mark.parametrize("shape", [(0, C, 5), (2, C, 0)])
def test_an_empty_batch(shape):
    x = torch.ones(shape, requires_grad=True)
    for seq_idx in (None, torch.zeros(shape[::2], dtype=torch.int32)):
        y = causal_conv1d_fn(x, torch.ones(C, 4), None, seq_idx)
        assert torch.autograd.grad(y.sum(), x)[0].shape == shape
