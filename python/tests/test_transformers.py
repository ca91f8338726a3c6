import importlib
import types
from pathlib import Path

import pytest
import torch
import transformers
from support import run_python, watch_log
from torch.testing import assert_close
from transformers_support import CONFIGS, HAS_FORWARD, HAS_SEAMS, create_model, modeling

import ccv
import ccv.transformers
from ccv._torch import _backward
from ccv._transformers import _model_functions


@pytest.fixture
def launches(monkeypatch):
    """The number of tokens in each call that ran one of ccv's kernels."""
    counts = []

    def watch(op):
        def call(arguments):
            results = op.call(arguments)
            if results is not None:
                counts.append(len(arguments[0]))
            return results

        return types.SimpleNamespace(call=call)

    for name in ("varlen_causal_conv", "pooled_causal_conv"):
        monkeypatch.setitem(ccv._ops.NATIVE, name, watch(ccv._ops.NATIVE[name]))
    monkeypatch.setattr(_model_functions, "_DECODE", watch(_model_functions._DECODE))
    yield counts
    ccv.transformers.disable()


@pytest.mark.parametrize("name", CONFIGS)
def test_generates_the_same_tokens(name, launches):
    model, prompts = create_model(name), torch.randint(3, 97, (2, 40))

    def generate():
        return model.generate(
            prompts, min_new_tokens=6, max_new_tokens=6, do_sample=False,
            output_logits=True, return_dict_in_generate=True,
        )  # fmt: skip

    ccv.transformers.enable()
    ccv.transformers.enable()
    ours = generate()
    prefill = sum(count for count in launches if count > 2)
    assert prefill >= prompts.numel() and launches.count(2) >= 5

    ccv.transformers.disable()
    launches.clear()
    theirs = generate()
    assert not launches
    assert torch.equal(ours.sequences, theirs.sequences)
    torch.testing.assert_close(ours.logits, theirs.logits, rtol=0, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("use_cache", [False, True])
@pytest.mark.slow
def test_lfm2s_gates_are_fused_and_change_no_bit(
    dtype, use_cache, launches, monkeypatch
):
    model, tokens = create_model("lfm2").to(dtype), torch.randint(3, 97, (2, 12))
    mask = torch.ones_like(tokens)
    mask[0, :2] = 0

    @torch.no_grad()
    def chat():
        cache, results = None, []
        for start, end in [(0, 2), (2, 3), (3, 12)] if use_cache else [(0, 12)]:
            result = model(
                tokens[:, start:end], mask[:, :end],
                past_key_values=cache, use_cache=use_cache,
            )  # fmt: skip
            cache = result.past_key_values
            results.append(result.logits)
            if use_cache:
                results.append(cache.layers[0].conv_states[0].clone())
        return results

    ccv.transformers.enable()
    with torch.profiler.profile() as profile:
        fused = chat()
    assert sum(launches) == tokens.numel()
    products = [event.name for event in profile.events()].count("aten::mul")

    monkeypatch.setattr(ccv._transformers._gated_block, "_is_plain", lambda *_: False)
    with torch.profiler.profile() as profile:
        assert_close(chat(), fused, rtol=0, atol=0)
    names = [event.name for event in profile.events()]
    assert names.count("aten::mul") == products + (6 if use_cache else 2)


@pytest.mark.skipif(HAS_SEAMS, reason="it may yet be given a kernel")
def test_a_compiled_block_is_fused(launches):
    def look(graph, _):
        graphs.append(graph.code)
        return graph

    block, x = create_model("lfm2").model.layers[0].conv, torch.randn(2, 9, 64)
    with torch.no_grad():
        expected, graphs = block(x), []
        ccv.transformers.enable()
        assert_close(torch.compile(block, backend=look, fullgraph=True)(x), expected)
    assert "output_gate" in graphs[0]


@pytest.fixture
def passes(monkeypatch):
    """Has an element for each call of the gradient's kernel."""
    calls, op = [], _backward._GRAD
    watched = types.SimpleNamespace(
        call_directly=lambda arguments: calls.append(op.call_directly(arguments))
    )
    monkeypatch.setattr(_backward, "_GRAD", watched)
    return calls


def train(name):
    """Returns the loss at each of 20 steps."""
    torch.manual_seed(0)
    config = CONFIGS[name]()
    # From larger weights, Qwen3.5's training is chaotic, and a last bit grows.
    config.initializer_range = 0.02
    model, losses = transformers.AutoModelForCausalLM.from_config(config).train(), []
    # The default eps would make a whole step of a gradient that is only rounding.
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, eps=1e-6)
    for tokens in (torch.randint(4, (20, 2, 1)) + 5 * torch.arange(24)) % 13 + 3:
        optimizer.zero_grad()
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("name", ["qwen3_5", "lfm2"])
@pytest.mark.slow
def test_training_follows_the_same_loss(name, launches, passes):
    theirs = train(name)
    ccv.transformers.enable()
    ours = train(name)
    assert len(passes) == 20 and ours[-1] < ours[0] - 1
    assert_close(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_checkpointed_model_has_the_same_gradients(name, launches, passes):
    model, tokens = create_model(name).train(), torch.randint(3, 97, (2, 9))
    model.gradient_checkpointing_enable()

    def differentiate():
        loss = model(tokens, labels=tokens, use_cache=False).loss
        return torch.autograd.grad(loss, list(model.parameters()))

    theirs = differentiate()
    ccv.transformers.enable()
    ours = differentiate()
    assert len(passes) == (2 if name == "mamba2" else 1)
    model.gradient_checkpointing_disable()
    assert_close(differentiate(), ours, rtol=0, atol=0)

    # On some CPUs the stock model is itself 3e-5 off, so it is no oracle.
    ccv.transformers.disable()
    model.double()
    for own, stock, exact in zip(ours, theirs, differentiate(), strict=True):
        assert (own - exact).abs().max() <= (stock - exact).abs().max() + 1e-5


@pytest.mark.parametrize("is_compiled", [False, True])
def test_gradients_that_are_left_to_the_model(is_compiled, launches):
    def update(weight):
        return modeling.causal_conv1d_update(X, STATE.clone(), weight).sum()

    def transformed(weight):
        return torch.func.grad(lambda w: modeling.causal_conv1d_fn(X, w).sum())(weight)

    def differentiate():
        torch.compiler.reset()
        run = torch.compile(backend="aot_eager", disable=not is_compiled)
        weight = WEIGHT.clone().requires_grad_()
        return torch.autograd.grad(run(update)(weight), weight), run(transformed)(
            WEIGHT
        )

    theirs = differentiate()
    ccv.transformers.enable()
    assert_close(differentiate(), theirs, rtol=0, atol=0)


def test_a_compiled_block_trains_on_ccv(launches, passes):
    block, x = create_model("lfm2").model.layers[0].conv, torch.randn(2, 9, 64)
    expected = torch.autograd.grad(block(x).mean(), block.conv.weight)
    ccv.transformers.enable()
    loss = torch.compile(block, backend="aot_eager", fullgraph=True)(x).mean()
    assert_close(torch.autograd.grad(loss, block.conv.weight), expected)
    assert len(passes) == 1


def attempt(function, *args, **kwargs):
    """Returns the result and the arguments after it, or else the error's text."""
    args = [a.clone() if isinstance(a, torch.Tensor) else a for a in args]
    try:
        result = function(*args, **kwargs)
    except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        return repr(error)
    return [result, *(a for a in args if isinstance(a, torch.Tensor))]


def assert_hook_changes_nothing(module, name, *args, **kwargs):
    ccv.transformers.disable()
    theirs = attempt(getattr(module, name), *args, **kwargs)
    ccv.transformers.enable()
    ours = attempt(getattr(module, name), *args, **kwargs)
    if isinstance(theirs, str):
        assert ours == theirs
    else:
        assert_close(ours, theirs)


def test_every_models_functions(launches):
    files = Path(transformers.__file__).parent.glob("models/*/modeling_*.py")
    hooked = [f for f in files if "\ndef causal_conv1d_fn(" in f.read_text()]
    assert len(hooked) > 10
    x, weight, bias = torch.randn(2, 8, 5), torch.randn(8, 4), torch.randn(8)
    for file in hooked:
        module = importlib.import_module(
            f"transformers.models.{file.parent.name}.{file.stem}"
        )
        launches.clear()
        assert_hook_changes_nothing(module, "causal_conv1d_fn", x, weight, bias, "silu")
        assert_hook_changes_nothing(
            module, "causal_conv1d_update", x, x[..., 1:], weight, bias, "silu"
        )
        assert launches == [10, 10], file.stem


X, WEIGHT, STATE = torch.randn(2, 8, 12), torch.randn(8, 3), torch.randn(2, 8, 3)


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        ((X, WEIGHT), {"seq_idx": (torch.arange(11) // 6).expand(2, -1)}),
        ((X, WEIGHT), {"initial_states": STATE[..., 1:]}),
        ((X, WEIGHT), {"return_final_states": True}),
        ((X, WEIGHT), {"activation": "gelu"}),
        ((X, WEIGHT), {"activation": "none"}),
        ((X.double(), WEIGHT.double()), {}),
        ((X, WEIGHT.half()), {}),
        ((X, WEIGHT, torch.ones(8).half()), {}),
        ((X, WEIGHT[:, None]), {}),
        ((X, WEIGHT.repeat(2, 1)), {}),
        ((X[0], WEIGHT), {}),
        ((X[..., :0], WEIGHT), {}),
    ],
)
def test_a_prefill_that_is_left_to_the_model(arguments, keywords, launches):
    with watch_log() as records:
        for _ in range(2):
            assert_hook_changes_nothing(
                modeling, "causal_conv1d_fn", *arguments, **keywords
            )
    assert not launches
    (warning,) = (r.getMessage() for r in records if r.levelname == "WARNING")
    assert warning.startswith("ccv leaves a call of causal_conv1d_fn to transformers: ")


@pytest.mark.parametrize("state", [STATE[:1], STATE[..., :1], STATE.half(), STATE[0]])
def test_an_update_that_is_left_to_the_model(state, launches):
    assert_hook_changes_nothing(modeling, "causal_conv1d_update", X, state, WEIGHT)
    assert not launches


def test_keywords_for_other_layers_are_ignored(launches):
    keywords = {"use_cache": True, "seq_idx": None}
    assert_hook_changes_nothing(modeling, "causal_conv1d_fn", X, WEIGHT, **keywords)
    assert launches == [24]


@pytest.mark.skipif(not HAS_FORWARD, reason="its models do not dilate")
def test_a_dilation_counts(launches):
    assert_hook_changes_nothing(modeling, "causal_conv1d_fn", X, WEIGHT, dilation=2)
    assert launches == [24]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast_keeps_the_models_type(dtype, launches):
    # These are exact in bf16, and so is their convolution.
    x, weight = X.round().to(dtype), WEIGHT.round()
    with torch.autocast("cpu", torch.bfloat16):
        assert_hook_changes_nothing(modeling, "causal_conv1d_fn", x, weight)
    assert launches == [24]


@pytest.mark.parametrize("name", ["qwen3_5", "mamba2"] if HAS_FORWARD else CONFIGS)
def test_packed_sequences_get_the_models_own_answer(name, launches):
    model, tokens = create_model(name), torch.randint(3, 97, (1, 9))
    index = (torch.arange(9, dtype=torch.int32) // 5)[None]

    @torch.no_grad()
    def predict(seq_idx):
        return attempt(lambda: model(tokens, seq_idx=seq_idx, use_cache=False).logits)

    theirs, theirs_unpacked = predict(index), predict(None)
    ccv.transformers.enable()
    ours = predict(index)
    if isinstance(theirs, str):
        assert ours == theirs
    elif not launches:
        assert ours[0].equal(theirs[0])
    else:
        # Only a model that drops seq_idx may run ccv, whose sums round differently.
        assert theirs[0].equal(theirs_unpacked[0])
        assert ours[0].equal(predict(None)[0])
        assert_close(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_continued_chat(name, launches):
    model, tokens = create_model(name), torch.randint(3, 97, (2, 49))
    keyword = "cache_params" if name == "mamba2" else "past_key_values"

    @torch.no_grad()
    def chat():
        cache, turns = None, []
        for turn in tokens.split([5, 1, 40, 2, 1], dim=1):
            launches.clear()
            result = model(turn, use_cache=True, **{keyword: cache})
            cache = result[keyword]
            turns.append((result.logits, cache.get_seq_length() if has_length else 0))
            convolved.append(sum(launches))
        return turns

    has_length, convolved = name != "mamba2" or HAS_FORWARD, []
    theirs = chat()
    ccv.transformers.enable()
    assert_close(chat(), theirs, rtol=0, atol=1e-4)
    assert all(convolved[-5:])


@pytest.mark.skipif(not HAS_FORWARD, reason="its models join the two themselves")
@torch.no_grad()
def test_a_later_turn_keeps_its_channels_innermost(launches):
    model, x = create_model("lfm2"), torch.randn(2, 40, 64).mT
    conv, cache = (
        model.model.layers[0].conv.conv,
        transformers.DynamicCache(config=model.config),
    )
    ccv.transformers.enable()
    turns = [modeling.causal_conv1d_forward(conv, x, cache, 0) for _ in range(2)]
    assert turns[1].stride(1) == 1
    whole = modeling.causal_conv1d_fn(torch.cat([x, x], 2), conv.weight[:, 0])
    assert_close(torch.cat(turns, 2), whole, rtol=0, atol=0)


@pytest.mark.parametrize(("capability", "runs"), [((7, 5), False), ((8, 0), True)])
def test_a_gpu_before_sm_80_is_left_to_the_model(capability, runs, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert _model_functions._runs_on(torch.device("cuda", 0)) == runs


def test_a_compiled_model_runs_ccv_and_an_exported_one_does_not(launches):
    class Layer(torch.nn.Module):
        def forward(self, x):
            return modeling.causal_conv1d_fn(x, WEIGHT)

    def look(graph, _):
        graphs.append(graph.code)
        return graph

    expected, graphs = Layer()(X), []
    ccv.transformers.enable()
    assert_close(torch.compile(Layer(), backend=look, fullgraph=True)(X), expected)
    assert "ccv.varlen_causal_conv" in graphs[0]
    for strict in (False, True):
        code = torch.export.export(Layer(), (X,), strict=strict).graph_module.code
        assert "conv1d" in code and "ops.ccv" not in code


def test_an_old_version_is_named(tmp_path, monkeypatch, launches):
    (tmp_path / "transformers-5.14.1.dist-info").mkdir()
    metadata = tmp_path / "transformers-5.14.1.dist-info" / "METADATA"
    metadata.write_text("Name: transformers\nVersion: 5.14.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="5.15 or later, and found 5.14.1"):
        ccv.transformers.enable()
    modeling.causal_conv1d_fn(X, WEIGHT)
    assert not launches


@pytest.mark.slow
def test_may_be_enabled_before_transformers_is_imported():
    run_python("""
        import sys, torch, ccv
        ccv.transformers.enable()
        assert "transformers" not in sys.modules
        from transformers_support import create_model
        with torch.no_grad():
            create_model("mamba2")(torch.tensor([[1, 2, 3]]))
        assert sum(ccv.cache_info()) > 0
    """)


@pytest.mark.slow
@pytest.mark.skipif(not HAS_SEAMS, reason="all the tests run without it")
def test_without_the_kernels_package():
    run_python("""
        import sys, pytest
        sys.modules["kernels"] = None
        chosen = "same_tokens or chat or block or choices"
        files = ["test_transformers.py", "test_transformers_choices.py"]
        sys.exit(pytest.main([*files, "-qk", f"not slow and ({chosen})"]))
    """)
