"""torch.compile, with Inductor wherever that could change the result."""

import re

import pytest
import torch
from support import run_python
from torch._dynamo.utils import counters
from torch._inductor.utils import run_and_get_code
from torch_support import assert_identical, integers, tensors

import ccv

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def compile_anew():
    """A cached graph would show what an earlier version of ccv did."""
    torch.compiler.reset()
    with (
        torch._inductor.config.patch(fx_graph_cache=False),
        torch._functorch.config.patch(enable_autograd_cache=False),
    ):
        yield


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
        assert_identical(compiled(*traced), serve(*eager))
        assert_identical(traced, eager)


def test_a_first_call_may_be_under_compile():
    run_python("""
        import torch, ccv
        def step(x, weight, state):
            return ccv.varlen_causal_conv(x, weight, [0, 2], None, state)[0]
        step = torch.compile(step, fullgraph=True, backend="eager")
        y = step(torch.ones(2, 1), torch.ones(1, 2), torch.zeros(1, 1, 1))
        assert y.tolist() == [[1], [2]]
    """)


# What a step is given of an array [4, 5, 8, 6], and what it takes as its pool.
VIEWS = {
    "a layer": (lambda all: all, lambda given: given[1]),
    "slots": (lambda all: all[0], lambda given: given[2:]),
    "samples": (lambda all: all, lambda given: given[2, 1:, :, 2:5]),
    "transposed": (lambda all: all.view(4, 5, 6, 8), lambda given: given[3].mT),
    "given as a view": (lambda all: all[2], lambda given: given),
    "a layer of a view": (lambda all: all[1:], lambda given: given[1]),
    "slots of a view": (lambda all: all[1], lambda given: given[2:]),
}


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("view", VIEWS)
def test_a_step_updates_the_view_that_it_was_given(view, is_dynamic):
    give, take = VIEWS[view]

    def step(x, weight, slots, given):
        y, drafts = ccv.pooled_causal_conv(
            x, weight, None, None, take(given), slots, slots,
            tokens_per_sequence=1, state_update_capacity=1,
        )  # fmt: skip
        ccv.commit_state(take(given), slots, drafts, slots.clamp(0, 1))
        return y

    call = torch.randn(2, 8), torch.randn(8, 4), integers(2, 0)
    pools = torch.randn(4, 5, 8, 6)
    eager = pools.clone()
    compiled = torch.compile(step, fullgraph=True, dynamic=is_dynamic)
    assert_identical(compiled(*call, give(pools)), step(*call, give(eager)))
    assert_identical(pools, eager)


@pytest.mark.parametrize("compiler", ["aot_eager", "inductor", "an untested Inductor"])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_layers_share_one_compiled_step(compiler, mode, monkeypatch):
    if "untested" in compiler:
        monkeypatch.setattr("ccv._torch._compiler._CAN_MEND", False)

    def step(x, weight, slots, cache):
        return ccv.vllm.causal_conv1d_update(
            x.clone(), cache.mT, weight, None, None, slots
        )

    backend = compiler.split()[-1].lower()
    compiled = torch.compile(step, backend=backend, fullgraph=True)
    call = torch.randn(2, 8), torch.randn(8, 4), integers(2, 1)
    with mode():
        caches = torch.randn(3, 4, 5, 8)
        eager = caches.clone()
        for layer in (1, 2, 0):
            assert_identical(compiled(*call, caches[layer]), step(*call, eager[layer]))
            assert_identical(caches, eager)


def test_inductor_updates_a_view_where_it_lies():
    def step(x, pools):
        call = (x, torch.ones(8, 4), None, None, pools[1], None)
        return ccv.pooled_causal_conv(*call, tokens_per_sequence=1)[0]

    pools = torch.zeros(2, 1000, 8, 3)
    _, (code,) = run_and_get_code(torch.compile(step), torch.ones(2, 8), pools)
    assert pools.sum() == 16
    assert "ccv.pooled_causal_conv" in code
    assert not re.search(r"empty_strided_cpu\(\([^)]*1000", code)


def test_a_graph_is_not_cached_across_versions_of_ccv(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    call, hits = tensors(), []
    for version in ("old;", "new;", "new;"):
        monkeypatch.setattr(
            "ccv._torch._compiler._get_fingerprint", lambda v=version: v
        )
        torch.compiler.reset()
        counters.clear()
        with (
            torch.compiler.config.patch(cache_key_tag="the user's"),
            torch._inductor.config.patch(fx_graph_cache=True),
            torch._functorch.config.patch(enable_autograd_cache=True),
        ):
            torch.compile(ccv.varlen_causal_conv, fullgraph=True)(*call)
        hits.append(counters["inductor"]["fxgraph_cache_hit"])
    assert hits == [0, 0, 1]


def test_a_cached_graph_is_not_taken_for_another_view(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    x, weight = torch.ones(2, 8), torch.ones(8, 4)

    # Both of these are layer 1 of the whole array, so their recipes are equal.
    for first, layer in [(0, 1), (1, 0)]:

        def step(given, layer=layer):
            call = (x, weight, None, None, given[layer], None)
            return ccv.pooled_causal_conv(*call, tokens_per_sequence=1)[0]

        torch.compiler.reset()
        pools = torch.zeros(4, 2, 8, 3)
        with torch._inductor.config.patch(fx_graph_cache=True):
            torch.compile(step, fullgraph=True, dynamic=False)(pools[first : first + 3])
        assert pools.sum((1, 2, 3)).tolist() == [0, 16, 0, 0]


def test_a_compiled_output_is_laid_out_like_the_input():
    x, *others = tensors()

    def convolve(x):
        return ccv.varlen_causal_conv(x, *others)[0]

    compiled = torch.compile(convolve, fullgraph=True, dynamic=True)
    for tokens in (x, x.T.contiguous().T):
        output = compiled(tokens)
        assert output.stride() == tokens.stride()
        assert_identical(output, convolve(tokens))
