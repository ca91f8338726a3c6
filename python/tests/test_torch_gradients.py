"""Gradients, against PyTorch's float64 autograd of the formula."""

import itertools
import os
import random

import pytest
import torch
from gradient_support import assert_right_gradients, differentiate, formula, is_float
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from torch_support import assert_identical, tensors

import ccv

SEED = int(os.environ.get("CCV_RANDOM_SEED", 0))
DTYPES = [torch.float32, torch.float16, torch.bfloat16]
FUSED = ["input_gate", "output_gate", "residual"]
NAMES = ["input", "weight", "cumulative_sequence_length", "bias", "initial_state"]


@pytest.fixture(autouse=True)
def start_afresh():
    """A cached graph would show what an earlier version of ccv did."""
    torch.manual_seed(SEED)
    torch.compiler.reset()
    with (
        torch._inductor.config.patch(fx_graph_cache=False),
        torch._functorch.config.patch(enable_autograd_cache=False),
    ):
        yield


def draw(*shape, dtype=torch.float32):
    return (torch.rand(shape) * 2 - 1).to(dtype)


def create_call(dtype=torch.float32, fused=(), is_dynamic=False, **sizes):
    """Returns the arguments, and gradients for the output and the final state."""
    if is_dynamic:
        sizes |= {"channels": 40, "taps": 2}
    call = dict(zip(NAMES, tensors(dtype, **sizes), strict=True))
    x, state = call["input"], call["initial_state"]
    call |= {name: draw(*x.shape, dtype=dtype) for name in fused}
    if is_dynamic:
        call |= {
            "bias": None,
            "kernel_delta": draw(len(x), 4, 10, dtype=dtype),
            "previous_mask": draw(len(x), 1, dtype=dtype),
            "group_size": 4,
            "delta_offset": 1,
        }
    else:
        call["activation"] = "silu"
    return call, [draw(*x.shape, dtype=dtype), draw(*state.shape, dtype=dtype)]


@pytest.mark.parametrize("kernel", range(12))
@pytest.mark.slow
def test_random_calls(kernel):
    """The calls of one test share most of their kernels."""
    rng = random.Random(f"{SEED} {kernel}")
    dtype, precision = DTYPES[kernel % 3], rng.choice([DTYPES[kernel % 3], DTYPES[0]])
    taps = [1, 2, 3, 4, 4, 4, 4, 4, 5, 7, 9, 17][kernel]
    dilation, activation = rng.choice([1, 1, 2, 3]), rng.choice([None, "silu"])
    has_bias, has_offsets = rng.random() < 0.6, rng.random() < 0.7
    for _ in range(6):
        lengths = rng.choices([0, 1, 2, 3, 9, 40, 150], k=rng.randint(1, 5))
        if not has_offsets:
            lengths = [max(lengths[0], 1)] * len(lengths)
        channels = rng.choice([1, 7, 16, 37, 130])
        tokens = (sum(lengths), channels)
        states = (len(lengths), channels, (taps - 1) * dilation)
        weights = rng.choice([(channels, taps), (channels, 1, taps)])
        offsets = [0, *itertools.accumulate(lengths)]
        call = {
            "input": draw(tokens[0], channels + 3, dtype=dtype)[:, 3:],
            "weight": draw(*weights, dtype=precision),
            "cumulative_sequence_length": offsets if has_offsets else None,
            "bias": draw(channels, dtype=precision) if has_bias else None,
            "initial_state": rng.choice([None, draw(*states, dtype=dtype)]),
            "activation": activation,
            "dilation": dilation,
            "tokens_per_sequence": 0 if has_offsets else lengths[0],
        }
        grads = [draw(*tokens, dtype=dtype), draw(*states, dtype=dtype)]
        grads = rng.choice([grads, grads, [grads[0], None], [None, grads[1]]])
        floats = [name for name, value in call.items() if is_float(value)]
        wanted = rng.choice([floats, rng.sample(floats, rng.randint(1, len(floats)))])
        assert_right_gradients(ccv.varlen_causal_conv, call, grads, wanted)


def test_any_layout():
    call, grads = create_call()
    expected = differentiate(ccv.varlen_causal_conv, call, grads)
    transposed = {k: v.mT.contiguous().mT for k, v in call.items() if k in NAMES[::4]}
    found = differentiate(
        ccv.varlen_causal_conv, call | transposed, [g.mT.contiguous().mT for g in grads]
    )
    assert_identical(found, expected)
    ones = [torch.ones(()).expand(grad.shape) for grad in grads]
    assert_right_gradients(ccv.varlen_causal_conv, call, ones)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("fused", [*([name] for name in FUSED), FUSED], ids="+".join)
@pytest.mark.slow
def test_gates_and_a_residual(fused, dtype):
    call, grads = create_call(dtype, fused)
    assert_right_gradients(ccv.varlen_causal_conv, call, grads)
    assert_right_gradients(ccv.varlen_causal_conv, call, grads, wanted=fused)
    assert_right_gradients(ccv.varlen_causal_conv, call, [None, grads[1]])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("fused", [[], FUSED], ids=["plain", "fused"])
def test_the_dynamic_mode(fused, dtype):
    call, grads = create_call(dtype, fused, is_dynamic=True)
    assert_right_gradients(ccv.varlen_causal_conv, call, grads)
    assert_right_gradients(ccv.varlen_causal_conv, call, [None, grads[1]])
    call |= {"weight": call["weight"][:, 0], "initial_state": None}
    for name in ("weight", "kernel_delta", "previous_mask"):
        assert_right_gradients(ccv.varlen_causal_conv, call, grads, wanted=[name])


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_the_forward_pass_keeps_only_its_inputs(is_dynamic):
    call, _ = create_call(fused=FUSED, is_dynamic=is_dynamic)
    call["initial_state"] = None
    call["input"].requires_grad_()
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(kept.append, lambda _: None):
        ccv.varlen_causal_conv(**call)
    assert kept
    assert all(any(tensor is value for value in call.values()) for tensor in kept)


def in_two_steps(input, cumulative_sequence_length, initial_state, **others):
    """The state is updated in place, and the output overwrites the residual."""
    state, y = initial_state.clone(), input.clone()
    for x in (input, input * input):
        ccv.varlen_causal_conv(
            x, cumulative_sequence_length=cumulative_sequence_length, **others,
            initial_state=state, final_state=state, residual=y, out=y,
        )  # fmt: skip
    return y, state


def in_two_steps_exactly(input, initial_state, **others):
    y, state = formula(input, initial_state=initial_state, residual=input, **others)
    return formula(input * input, initial_state=state, residual=y, **others)


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_results_in_place(backend):
    steps = in_two_steps
    if backend:
        steps = torch.compile(steps, fullgraph=True, backend=backend)
    assert_right_gradients(steps, *create_call(), exact=in_two_steps_exactly)


@pytest.mark.parametrize("backend", [None, "aot_eager", "inductor"])
@pytest.mark.parametrize("wanted", [["weight"], ["input", "weight"]], ids="+".join)
@pytest.mark.slow
def test_a_buffer_that_is_updated_in_place(wanted, backend):
    call, grads = create_call()
    buffer = call["initial_state"].clone()

    def step(initial_state, **others):
        return ccv.varlen_causal_conv(
            **others, initial_state=buffer, final_state=buffer
        )

    if backend:
        step = torch.compile(step, fullgraph=True, backend=backend)
    assert_right_gradients(step, call, grads[:1], wanted)
    assert_identical(buffer.detach(), ccv.varlen_causal_conv(**call)[1])
    assert buffer.requires_grad == ("input" in wanted)


@pytest.mark.parametrize("name", NAMES)
def test_an_operand_that_changes_before_the_backward_pass_is_an_error(name):
    call, _ = create_call()
    y = ccv.varlen_causal_conv(**call, residual=draw(76, 37).requires_grad_())[0]
    call[name].zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_an_operand_from_inference_mode():
    call, grads = create_call()
    with torch.inference_mode():
        x = call["input"].clone()

    def convolve(input, **others):
        return ccv.varlen_causal_conv(x, **others)

    assert_right_gradients(convolve, call, grads, wanted=["weight"])


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_activation_checkpointing(is_reentrant):
    call, grads = create_call()

    def convolve(input, **others):
        def block(x):
            return ccv.varlen_causal_conv(x, **others)[:2]

        return checkpoint(block, input, use_reentrant=is_reentrant)

    expected = differentiate(ccv.varlen_causal_conv, call, grads)
    assert_identical(differentiate(convolve, call, grads), expected)


@pytest.mark.parametrize("is_reentrant", [False, True])
@pytest.mark.parametrize("backend", [None, "inductor"])
@pytest.mark.slow
def test_checkpointing_refuses_to_update_a_state_twice(backend, is_reentrant):
    x, weight, offsets, bias, state = tensors()

    def block(x):
        return ccv.varlen_causal_conv(
            x, weight, offsets, bias, state[:], final_state=state[:]
        )[0]

    if backend:
        block = torch.compile(block, fullgraph=True, backend=backend)
    y = checkpoint(block, x.requires_grad_(), use_reentrant=is_reentrant)
    with pytest.raises(RuntimeError, match="in place twice"):
        y.sum().backward()


def test_autocast_changes_nothing():
    call, grads = create_call(torch.bfloat16, FUSED)
    call |= {name: call[name].float() for name in ("weight", "bias")}
    expected = differentiate(ccv.varlen_causal_conv, call, grads)
    with torch.autocast("cpu", torch.bfloat16):
        assert_identical(differentiate(ccv.varlen_causal_conv, call, grads), expected)


def test_inductor_compiles_both_passes_for_any_length():
    def convolve(**call):
        return ccv.varlen_causal_conv(**call)[:2]

    compiled = torch.compile(convolve, fullgraph=True, dynamic=True)
    for stance, lengths in [("default", [9] * 6), ("fail_on_recompile", (9, 0, 2))]:
        call, grads = create_call(lengths=lengths)
        with torch.compiler.set_stance(stance):
            found = differentiate(compiled, call, grads)
        assert_identical(found, differentiate(convolve, call, grads))


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_compiled_and_checkpointed_block(is_dynamic):
    def block(**call):
        return checkpoint(
            lambda: ccv.varlen_causal_conv(**call)[:2], use_reentrant=False
        )

    compiled = torch.compile(block, fullgraph=True, backend="aot_eager")
    assert_right_gradients(compiled, *create_call(fused=FUSED, is_dynamic=is_dynamic))


def penalize(function, call, grads, wanted, order, dtype):
    """Differentiates the loss, then the squares of its gradients, and so on."""
    leaves = {
        name: value.to(dtype).detach().requires_grad_(wanted is None or name in wanted)
        for name, value in call.items()
        if is_float(value)
    }
    used = zip(function(**call | leaves), grads, strict=False)
    loss = sum((r.square() * grad).sum() for r, grad in used if grad is not None)
    leaves = [leaf for leaf in leaves.values() if leaf.requires_grad]
    for _ in range(order):
        gradients = torch.autograd.grad(
            loss, leaves, create_graph=True, materialize_grads=True
        )
        loss = sum(gradient.square().sum() for gradient in gradients)
    return gradients


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ({}, {}),
        ({}, {"activation": None}),
        ({}, {"bias": None, "initial_state": None}),
        ({"dilation": 2}, {"dilation": 2}),
        ({"fused": FUSED}, {}),
        ({"is_dynamic": True}, {}),
    ],
)
@pytest.mark.slow
def test_higher_derivatives(kind, changes, order):
    call, grads = create_call(lengths=(5, 0, 1, 9), **kind)
    call |= changes
    for used, wanted in [
        (grads, None),
        (grads, ["input"]),
        (grads, ["weight"]),
        ([None, grads[1]], ["input"]),
    ]:
        found = penalize(ccv.varlen_causal_conv, call, used, wanted, order, DTYPES[0])
        expected = penalize(formula, call, used, wanted, order, torch.float64)
        for one, other in zip(found, expected, strict=True):
            assert (one - other).abs().max() <= 1e-5 * other.abs().max()


def test_vmap_keeps_the_gradient():
    x, weight, *others = tensors()
    batch = torch.stack([x, -x])
    weight.requires_grad_()
    mapped = torch.vmap(lambda x: ccv.varlen_causal_conv(x, weight, *others)[0])(batch)
    exact = torch.stack([formula(one, weight, *others)[0] for one in batch])
    found, expected = (
        torch.autograd.grad(y.square().mean(), weight) for y in (mapped, exact)
    )
    assert_close(found, expected)


def test_opcheck():
    call = [t.requires_grad_(t.is_floating_point()) for t in tensors()]
    x, weight, offsets, bias, state = (tensor.detach() for tensor in call)
    ops, seq_idx = torch.ops.ccv, torch.arange(len(x))[None] // 9 - 1
    for op, arguments in [
        (ops.varlen_causal_conv, (*call[:4], None, None, "silu")),
        (ops._packed_causal_conv, (*call[:2], call[3], seq_idx, "silu", 1)),
        (
            ops._varlen_causal_conv_grad,
            (
                x,
                weight,
                offsets,
                bias,
                state,
                x,
                None,
                "silu",
                1,
                0,
                *[True, False] * 2,
            ),
        ),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def test_an_infinite_tap_of_the_dynamic_mode_spares_the_last_token():
    x, weight = torch.ones(4, 1, requires_grad=True), torch.tensor([[torch.inf, 1]])
    ccv.varlen_causal_conv(
        x, weight, [0, 2, 4], None, torch.ones(2, 1, 1),
        kernel_delta=torch.zeros(4, 2, 1), previous_mask=torch.ones(4, 1),
    )[0].sum().backward()  # fmt: skip
    assert x.grad.flatten().tolist() == [torch.inf, 1, torch.inf, 1]


@pytest.mark.parametrize("fused", [[], ["input_gate"]], ids=["plain", "gated"])
def test_an_eager_step_skips_the_dispatcher_and_has_its_bits(fused):
    class Watches(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            return op(*args, **(kwargs or {}))

    def list_ops():
        with torch.profiler.profile() as profile:
            found = differentiate(ccv.varlen_causal_conv, call, grads)
        return found, [e.name for e in profile.events() if e.name.startswith("ccv::")]

    call, grads = create_call(fused=fused)
    found, ops = list_ops()
    with Watches():
        expected, watched_ops = list_ops()
    assert watched_ops and not ops
    assert_identical(found, expected)


def test_the_input_gradient_is_laid_out_like_the_input():
    x, *others = tensors()
    x = x.T.contiguous().T.requires_grad_()
    compiled = torch.compile(ccv.varlen_causal_conv, backend="aot_eager")
    for convolve in (ccv.varlen_causal_conv, compiled):
        y = convolve(x, *others)[0]
        assert torch.autograd.grad(y, x, y.detach())[0].stride() == x.stride()


def test_an_eager_backward_pass_takes_gradients_with_no_memory():
    x, *others = tensors(lengths=[3], channels=2)
    y = ccv.varlen_causal_conv(x.requires_grad_(), *others)[0]
    # The derivative of sgn is a tensor of zeros that has no data.
    assert not torch.autograd.grad(y.sgn().sum(), x, retain_graph=True)[0].any()
    grads = torch.eye(6).view(6, 3, 2)
    (found,) = torch.autograd.grad(y, x, grads, True, is_grads_batched=True)
    each = [torch.autograd.grad(y, x, grad, True)[0] for grad in grads]
    assert torch.equal(found, torch.stack(each))
