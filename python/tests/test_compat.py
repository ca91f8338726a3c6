import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from torch.utils._python_dispatch import TorchDispatchMode

from ccv.compat import (
    causal_conv1d_fn,
    causal_conv1d_update,
    causal_conv1d_varlen_states,
)

B, C, K = 3, 21, 4
torch.manual_seed(0)
WEIGHT, BIAS = torch.rand(C, K) - 0.5, torch.rand(C)


def convolve(x, history, bias=BIAS, activation=None):
    v = torch.cat([history[..., 1 - K :], x], dim=-1).double()
    y = F.conv1d(v, WEIGHT[:, None].double(), groups=C)
    y = y if bias is None else y + bias[:, None]
    return (F.silu(y) if activation else y).to(x.dtype)


@pytest.fixture(params=["time-contiguous", "channel-last"])
def randn(request):
    def create(*shape):
        if request.param == "channel-last":
            return torch.randn(*shape).mT.contiguous().mT
        return torch.randn(*shape)

    return create


@pytest.mark.parametrize("length", [1, 2, 100])
@pytest.mark.parametrize(("bias", "activation"), [(None, None), (BIAS, "swish")])
def test_fn(randn, length, bias, activation):
    x, initial, final = randn(B, C, length), randn(B, C, K - 1), randn(B, C, K - 1)
    y = causal_conv1d_fn(x, WEIGHT, bias, activation=activation)
    torch.testing.assert_close(y, convolve(x, initial * 0, bias, activation))

    for given in (None, final):
        y, states = causal_conv1d_fn(
            x, WEIGHT, bias, None, initial, True, given, activation
        )
        torch.testing.assert_close(y, convolve(x, initial, bias, activation))
        assert torch.equal(states, torch.cat([initial, x], dim=-1)[..., 1 - K :])
    assert states is final


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("length", [2, 8, 31, 32, 64])
def test_the_output_is_laid_out_like_the_input(randn, length, requires_grad):
    x, weight = randn(B, C, length), WEIGHT.clone().requires_grad_(requires_grad)
    for y in (
        causal_conv1d_fn(x, weight),
        causal_conv1d_fn(x, weight, seq_idx=torch.zeros(B, length, dtype=torch.int32)),
        causal_conv1d_update(x, torch.zeros(B, C, K), weight),
    ):
        assert y.stride() == x.stride()


def test_takes_the_weight_of_a_conv1d():
    x, pool = torch.randn(B, C, 5), torch.zeros(B, C, K)
    expected = convolve(x, pool)
    torch.testing.assert_close(causal_conv1d_fn(x, WEIGHT[:, None], BIAS), expected)
    y = causal_conv1d_update(x[..., 0], pool, WEIGHT[:, None], BIAS)
    torch.testing.assert_close(y, expected[..., 0])
    with pytest.raises(ValueError, match="C2: weight"):
        causal_conv1d_fn(x, WEIGHT[..., None])


def test_seq_idx(randn):
    x = randn(2, C, 9)
    seq_idx = torch.tensor([[0, 0, 0, 0, 0, 1, 2, 2, 2], [2, 2, 3, 3, 3, 3, 3, -1, -1]])
    expected = torch.zeros_like(x)
    for row, start, end in [(0, 0, 5), (0, 5, 6), (0, 6, 9), (1, 0, 2), (1, 2, 7)]:
        part = x[row, None, :, start:end]
        expected[row, :, start:end] = convolve(part, torch.zeros(1, C, K))
    torch.testing.assert_close(causal_conv1d_fn(x, WEIGHT, BIAS, seq_idx), expected)


@pytest.mark.parametrize("has_initial", [False, True])
@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.slow
def test_seq_idx_with_states(randn, has_initial, is_compiled):
    runs = [
        [(3, 1), (5, 4), (9, 2)],
        [(9, 7)],
        [(9, 2), (-1, 5)],
        [(-1, 2), (0, 2), (-1, 1), (0, 1), (-2, 1)],
        [(-1, 7)],
    ]
    seq_idx = torch.tensor([[n for n, size in r for _ in range(size)] for r in runs])
    x, initial = randn(len(runs), C, 7), randn(len(runs), C, K - 1) * has_initial
    expected, after = torch.zeros_like(x), initial.clone()
    for row, sizes in enumerate(runs):
        start = 0
        for number, size in sizes:
            part, history = x[row, :, start : start + size], initial[row] * (start == 0)
            if number >= 0:
                expected[row, :, start : start + size] = convolve(part, history)
                after[row] = torch.cat([history, part], dim=-1)[:, 1 - K :]
            start += size

    fn = causal_conv1d_fn
    if is_compiled:
        torch.compiler.reset()
        fn = torch.compile(fn, fullgraph=True, backend="aot_eager")
    call = (x, WEIGHT, BIAS, seq_idx, initial if has_initial else None)
    torch.testing.assert_close(causal_conv1d_fn(*call), expected)
    for given in (None, initial):
        y, final = fn(*call, True, given)
        torch.testing.assert_close(y, expected)
        assert torch.equal(final, after)
    assert final is initial


@pytest.mark.parametrize("length", [None, 1, 40])
@pytest.mark.parametrize("width", [K - 1, K + 2])
@pytest.mark.parametrize("indices", [None, [4, 0, 2]])
@pytest.mark.slow
def test_update(randn, length, width, indices):
    x, pool = randn(B, C, length or 1), randn(5 if indices else B, C, width)
    rows = indices or list(range(B))
    expected, after = convolve(x, pool[rows], BIAS, "silu"), pool.clone()
    after[rows] = torch.cat([pool[rows], x], dim=-1)[..., -width:]
    if length is None:
        x, expected = x[..., 0], expected[..., 0]
    slots = torch.tensor(indices, dtype=torch.int32) if indices else None
    y = causal_conv1d_update(x, pool, WEIGHT, BIAS, "silu", conv_state_indices=slots)
    torch.testing.assert_close(y, expected)
    assert torch.equal(pool, after)


@pytest.mark.parametrize("length", [None, 2, 9])
@pytest.mark.parametrize("width", [K - 1, K + 2])
@pytest.mark.parametrize("indices", [None, [4, -1, 2]])
@pytest.mark.slow
def test_update_in_a_ring(randn, length, width, indices):
    x, pool = randn(B, C, length or 1), randn(5 if indices else B, C, width)
    counts = torch.tensor([0, 5, 2**31 - 1], dtype=torch.int32)
    expected, after = torch.zeros_like(x), pool.clone()
    for row, slot in enumerate(indices or range(B)):
        if slot >= 0:
            start = int(counts[row]) % width
            expected[row] = convolve(x[row], pool[slot].roll(-start, dims=-1))
            for t, token in enumerate(x[row].T):
                after[slot, :, (start + t) % width] = token
    if length is None:
        x, expected = x[..., 0], expected[..., 0]
    slots = torch.tensor(indices, dtype=torch.int32) if indices else None
    y = causal_conv1d_update(x, pool, WEIGHT, BIAS, None, counts, slots)
    torch.testing.assert_close(y, expected)
    assert torch.equal(pool, after)
    assert counts.tolist() == [0, 5, 2**31 - 1]


@pytest.mark.parametrize("width", [0, 1, 20])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_varlen_states(width, dtype):
    x = torch.randn(70, C + 3).bfloat16()[:, 3:].requires_grad_()
    offsets = torch.tensor([0, 2, 2, 22, 65], dtype=dtype)
    states = causal_conv1d_varlen_states(x, offsets, width)
    assert states.shape == (4, C, width) and states.mT.is_contiguous()
    for state, start, end in zip(states, offsets[:-1], offsets[1:], strict=True):
        assert torch.equal(state, F.pad(x[start:end].T, (width, 0))[:, end - start :])
    assert causal_conv1d_varlen_states(x, offsets[:1], width).shape == (0, C, width)


def test_varlen_states_refuses_bad_offsets():
    x = torch.ones(5, C)
    for offsets, error in [([0, 2**32 + 1], "R3"), ([0, 3, 2], "R2"), ([], "C3")]:
        with pytest.raises(ValueError, match=error):
            causal_conv1d_varlen_states(x, torch.tensor(offsets), 3)
    with pytest.raises(TypeError, match="cu_seqlens"):
        causal_conv1d_varlen_states(x, torch.tensor([0.0, 5.0]), 3)


def test_mixed_types_and_empty_batches():
    x = torch.randn(B, C, 5).bfloat16()
    y = causal_conv1d_fn(x, WEIGHT, BIAS.half())
    torch.testing.assert_close(y, convolve(x, torch.zeros(B, C, K), BIAS.half()))
    for empty in (x[:0], x[..., :0]):
        assert causal_conv1d_fn(empty, WEIGHT).shape == empty.shape


@pytest.mark.slow
def test_compiles_as_one_graph():
    x = torch.randn(B, C, 100)
    compiled = torch.compile(causal_conv1d_fn, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(x, WEIGHT), causal_conv1d_fn(x, WEIGHT))


def test_an_empty_step_passes_the_state_on():
    x, initial = torch.ones(B, C, 0), torch.randn(B, C, K - 1)
    final = torch.zeros_like(initial)
    causal_conv1d_fn(x, WEIGHT, None, None, initial, True, final)
    assert causal_conv1d_update(x, final, WEIGHT).shape == x.shape
    assert torch.equal(final, initial)
    _, final = causal_conv1d_fn(x, WEIGHT, None, torch.ones(B, 0).int(), initial, True)
    assert torch.equal(final, initial)


@pytest.mark.parametrize("counts", [None, torch.tensor([7, 0, 3]).int()])
@pytest.mark.parametrize("indices", [None, torch.tensor([2, 0, 1]).int()])
def test_a_decode_step_builds_no_index_arrays(indices, counts):
    x, pool = torch.randn(B, C), torch.randn(B, C, K)
    ops = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            ops.append(op)
            return op(*args, **(kwargs or {}))

    with Recorder():
        causal_conv1d_update(x, pool, WEIGHT, BIAS, None, counts, indices)
    computed = [op for op in ops if not op.is_view]
    assert computed == [torch.ops.ccv.pooled_causal_conv.default]


@pytest.mark.parametrize("ids", [[0, 0, 1, 2, 2, -1], [0, 1, 2, 3, 4, 5]])
def test_seq_idx_is_never_read_by_the_host(ids):
    """A whole graph cannot depend on it, so this takes the path of a GPU."""
    x, seq_idx = torch.randn(1, C, 6), torch.tensor([ids])
    compiled = torch.compile(causal_conv1d_fn, fullgraph=True, backend="aot_eager")
    expected = causal_conv1d_fn(x, WEIGHT, BIAS, seq_idx)
    assert torch.equal(compiled(x, WEIGHT, BIAS, seq_idx), expected)


def test_nothing_is_ignored():
    x, state, ids = torch.ones(B, C, 5), torch.ones(B, C, K - 1), torch.ones(B, 5).int()
    with pytest.raises(ValueError, match="R7"):
        causal_conv1d_update(x, state, WEIGHT, cache_seqlens=-ids[:, 0])
    with pytest.raises(NotImplementedError, match="activation"):
        causal_conv1d_fn(x, WEIGHT, activation="relu")
    with pytest.raises(TypeError, match="initial_states"):
        causal_conv1d_fn(x, WEIGHT, seq_idx=ids, initial_states=state.half())
    with pytest.raises(ValueError, match="final_states_out"):
        causal_conv1d_fn(x, WEIGHT, final_states_out=state)
    with pytest.raises(ValueError, match="conv_state"):
        causal_conv1d_update(x[:2], state, WEIGHT)


def test_a_new_length_compiles_nothing():
    compiled = torch.compile(
        causal_conv1d_update, fullgraph=True, dynamic=True, backend="aot_eager"
    )
    for length in (5, 9, 14):
        x, pool = torch.randn(B, length, C).mT, torch.randn(B, C, 7)
        expected = convolve(x, pool)
        with torch.compiler.set_stance(
            "fail_on_recompile" if length > 5 else "default"
        ):
            torch.testing.assert_close(compiled(x, pool, WEIGHT, BIAS), expected)
