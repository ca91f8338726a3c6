"""The gradients of causal_conv1d_fn, with seq_idx and states."""

import itertools

import pytest
import torch
from gradient_support import assert_right_gradients, differentiate, formula, is_float
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from torch_support import assert_identical

import ccv
from ccv.compat import causal_conv1d_fn, causal_conv1d_varlen_states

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
@pytest.mark.slow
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


@pytest.mark.parametrize(("seq_idx", "length"), [(None, 7), (SEQ_IDX, 7), (None, 40)])
def test_states_in_place(seq_idx, length):
    def update(input, weight, bias, initial, seq_idx, activation, returns_states):
        state = initial.clone()
        call = (input, weight, bias, seq_idx, state, True, state, activation)
        return causal_conv1d_fn(*call)[0], state

    call, grads = create_call(seq_idx, True, length, is_channel_last=length < 40)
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
@pytest.mark.slow
def test_both_passes_compile_as_one_graph(seq_idx, has_states):
    """A whole graph cannot depend on seq_idx, so this takes the path of a GPU."""
    torch.compiler.reset()
    compiled = torch.compile(convolve, fullgraph=True, backend="aot_eager")
    call, grads = create_call(seq_idx, has_states)
    assert_right_gradients(compiled, call, grads, exact=convolve_exactly)


@pytest.mark.parametrize("has_states", [False, True])
@pytest.mark.parametrize(("seq_idx", "length"), [(SEQ_IDX, 7), (None, 40)])
def test_a_second_derivative(seq_idx, length, has_states):
    def derive(function):
        def derived(**call):
            loss = sum(result.sin().sum() for result in function(**call))
            return torch.autograd.grad(loss, call["input"], create_graph=True)

        return derived

    call, grads = create_call(seq_idx, has_states, length, is_channel_last=length < 40)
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


@pytest.mark.parametrize("state_len", [0, 1, 3])
def test_the_last_tokens_of_sequences_have_a_gradient(state_len):
    x, bounds = torch.randn(9, 4, requires_grad=True), [0, 5, 5, 7]
    states = causal_conv1d_varlen_states(x, torch.tensor(bounds), state_len)
    expected = torch.stack([
        torch.cat([torch.zeros(3, 4), x[start:end]])[end - start + 3 - state_len :].T
        for start, end in zip(bounds, bounds[1:], strict=False)
    ])  # fmt: skip
    assert torch.equal(states, expected)
    upstream = torch.randn_like(expected)
    assert_close(*(torch.autograd.grad(s, x, upstream) for s in (states, expected)))


INF = float("inf")


@pytest.mark.parametrize(
    ("weight", "of_tokens", "of_state"),
    [
        ([INF, 1, 1], [INF, 2, 1, 1, 0, 0], [INF, INF]),
        ([1, INF, 1], [INF, INF, 1, 1, 0, 0], [1, INF]),
        ([1, 1, INF], [INF, INF, INF, INF, 0, 0], [1, 2]),
    ],
)
@pytest.mark.parametrize("has_state", [False, True])
def test_an_infinite_weight_reaches_only_what_its_tap_touches(
    weight, of_tokens, of_state, has_state
):
    x, state = (torch.ones(1, 1, n, requires_grad=True) for n in (6, 2))
    causal_conv1d_fn(
        x, torch.tensor([weight]), seq_idx=torch.tensor([[0, 0, 0, 1, -1, -1]]),
        initial_states=state if has_state else None,
    ).sum().backward()  # fmt: skip
    assert x.grad.flatten().tolist() == of_tokens
    assert not has_state or state.grad.flatten().tolist() == of_state


def place_along_time(batch, order):
    """In all three, a channel's tokens are adjacent."""
    if order == "a slice":
        return torch.cat([batch, batch], dim=1).contiguous()[:, C:]
    if order == "channels outermost":
        return batch.transpose(0, 1).contiguous().transpose(0, 1)
    return batch.contiguous()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_adjacent_tokens_give_the_same_bits_wherever_the_rows_lie(dtype):
    call, grads = create_call(None, has_states=True, length=800)
    call = {k: v.to(dtype) if is_float(v) else v for k, v in call.items()}
    grads = [grad.to(dtype) for grad in grads]
    packed, found = differentiate(convolve, call, grads), []
    for order in ("contiguous", "a slice", "channels outermost"):
        call["input"] = place_along_time(call["input"], order)
        for output_grad in (grads[0], place_along_time(grads[0], order)):
            found.append(differentiate(convolve, call, [output_grad, grads[1]]))
        # This allows for one rounding, and not for one in each row.
        assert_right_gradients(convolve, call, grads, exact=convolve_exactly)
    assert_identical(found, [packed] * 6)


@pytest.mark.parametrize("backend", [None, "aot_eager"])
@pytest.mark.parametrize(
    ("order", "rows", "is_packed"),
    [
        ("contiguous", 3, False),
        ("a slice", 3, False),
        ("channels last", 3, False),
        ("channels last, with gaps", 3, False),
        ("channels last", 3, True),
        ("contiguous", 1, True),
    ],
)
def test_a_training_step_does_not_copy_the_batch(order, rows, is_packed, backend):
    if backend and order.startswith("channels") and torch.__version__ < "2.12":
        pytest.skip("this PyTorch copies any such gradient on its way into a graph")
    x, weight = torch.randn(rows, 800, 512).mT, torch.randn(512, 4, requires_grad=True)
    if order.endswith("gaps"):
        x = x[..., 1:]
    elif order == "a slice":
        x = torch.cat([x, x], dim=1).contiguous()[:, 512:]
    elif order == "contiguous":
        x = x.contiguous()
    x.requires_grad_()
    # The first run of each row is padding.
    seq_idx = (torch.arange(800) // 300 - 1).expand(rows, -1) if is_packed else None

    def step(x, weight):
        return causal_conv1d_fn(x, weight, seq_idx=seq_idx)

    if backend:
        torch.compiler.reset()
        step = torch.compile(step, fullgraph=True, backend=backend)
    output_grad = step(x, weight).detach()
    torch.autograd.grad(step(x, weight), (x, weight), output_grad)
    before = ccv.launch_count()
    with torch.profiler.profile(profile_memory=True) as profile:
        x_grad, _ = torch.autograd.grad(step(x, weight), (x, weight), output_grad)
    assert ccv.launch_count() - before == 2
    sizes = [event.self_cpu_memory_usage for event in profile.events()]
    # The output, and the input's gradient.
    assert sum(size for size in sizes if size > 0) < 2.5 * x.nbytes
    assert x_grad.stride() == output_grad.stride()


def test_adjacent_tokens_compile_with_the_eager_bits_for_any_length():
    torch.compiler.reset()
    compiled = torch.compile(
        convolve, fullgraph=True, dynamic=True, backend="aot_eager"
    )
    for stance, length in [("default", 40), ("fail_on_recompile", 33)]:
        call, grads = create_call(None, True, length, is_channel_last=False)
        with torch.compiler.set_stance(stance):
            found = differentiate(compiled, call, grads)
        assert_identical(found, differentiate(convolve, call, grads))


def test_the_ops_pass_opcheck_with_adjacent_tokens():
    call, grads = create_call(None, True, length=40, is_channel_last=False)
    (x, weight, bias, state), ops = list(call.values())[:4], torch.ops.ccv
    leaves = [t.clone().requires_grad_() for t in (x.mT, weight, bias, state)]
    backward = (x.mT, weight, None, bias, state, grads[0].mT, grads[1], "silu", 1, 0)
    packed = (x[0].T, weight, bias, torch.arange(40)[None] // 9 - 1, grads[0][0].T)
    for op, arguments in [
        (ops.varlen_causal_conv, (*leaves[:2], None, *leaves[2:], None, "silu")),
        (ops._varlen_causal_conv_grad, (*backward, *[True] * 4)),
        (ops._packed_causal_conv_grad, (*packed, "silu", 1, *[True] * 3, False)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def test_adjacent_tokens_have_the_second_derivative_of_adjacent_channels():
    (call, grads), found = create_call(None, True, length=40), []
    weight = call["weight"].requires_grad_()
    for x in (call["input"], call["input"].contiguous()):
        results = convolve(**call | {"input": x.requires_grad_()})
        (x_grad,) = torch.autograd.grad(results, x, grads, create_graph=True)
        found.append(torch.autograd.grad(x_grad.square().sum(), (x, weight)))
    assert_close(*found)
