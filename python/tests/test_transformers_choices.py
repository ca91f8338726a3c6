"""The hook keeps to what a user has chosen, and to the objects that a host has."""

import contextlib
import functools
import inspect
import io

import pytest
import torch
import transformers
from support import watch_log
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode
from transformers_support import (
    ATTENTION,
    HAS_FORWARD,
    HAS_SEAMS,
    create_model,
    modeling,
)

import ccv
import ccv.transformers
from ccv._transformers import _gated_block

TOKENS = torch.randint(3, 97, (2, 12), generator=torch.Generator().manual_seed(1))
NAMES = ["causal_conv1d_fn", "causal_conv1d_update", "causal_conv1d_forward"]


@pytest.fixture(autouse=True)
def disable_afterwards():
    yield
    ccv.transformers.disable()


@torch.no_grad()
def chat(model):
    """Returns the logits of a prompt, a token and a later turn."""
    cache, logits = None, []
    for turn in TOKENS.split([5, 1, 6], dim=1):
        result = model(turn, past_key_values=cache, use_cache=True)
        cache = result.past_key_values
        logits.append(result.logits)
    return logits


class Fn(torch.nn.Module):
    def forward(self, x, weight, bias=None, activation=None, dilation=1, **kwargs):
        return x.cos()


class Update(torch.nn.Module):
    def forward(self, x, state, weight, bias=None, activation=None):
        return x.cos()


class Forward(torch.nn.Module):
    def forward(self, conv1d, x, cache, layer, activation=None, state_idx=0, **kwargs):
        return x.cos()


def kernelize(model, name):
    import kernels

    class Repository:
        def load(self):
            return (Fn, Update, Forward)[NAMES.index(name)]

    with kernels.use_kernel_mapping(
        {name: {"cpu": Repository()}}, inherit_mapping=False
    ):
        return kernels.kernelize(model, mode=kernels.Mode.INFERENCE, device="cpu")


needs_seams = pytest.mark.skipif(not HAS_SEAMS, reason="it needs `kernels`")


@needs_seams
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("family", ["lfm2", "qwen3_5"])
def test_a_kernel_that_a_layer_was_given_wins(family, name):
    early = kernelize(create_model(family), name)
    plain, chosen = chat(create_model(family)), chat(early)
    assert not torch.allclose(torch.cat(plain, 1), torch.cat(chosen, 1), atol=1e-2)

    ccv.transformers.enable()
    for model in (early, kernelize(create_model(family), name)):
        assert_close(chat(model), chosen, rtol=0, atol=1e-4)
    before = ccv.launch_count()
    assert_close(chat(create_model(family)), plain, rtol=0, atol=1e-4)
    assert ccv.launch_count() - before == 3


@needs_seams
@torch.no_grad()
def test_a_kernel_wins_in_a_compiled_block_too():
    ccv.transformers.enable()
    block, x = create_model("lfm2").model.layers[0].conv, torch.randn(2, 9, 64)
    compiled = torch.compile(block, backend="eager", fullgraph=True)
    plain = compiled(x)
    kernelize(block, NAMES[0])
    assert_close(compiled(x), block(x))
    assert not torch.allclose(block(x), plain)


@pytest.mark.parametrize("is_first", [False, True])
def test_a_function_that_a_user_has_put_in_wins(is_first, monkeypatch):
    model = create_model("lfm2")
    if not is_first:
        ccv.transformers.enable()
    with monkeypatch.context() as patch:
        patch.setattr(modeling, NAMES[0], lambda x, *_, **__: x.cos())
        ccv.transformers.enable()
        found = chat(model)
        ccv.transformers.disable()
        assert_close(found, chat(model), rtol=0, atol=1e-4)


def test_a_block_that_a_user_has_wrapped_is_not_fused(monkeypatch):
    stock, model = modeling.Lfm2ShortConv.forward, create_model("lfm2")
    doubled = functools.wraps(stock)(lambda *a, **k: 2 * stock(*a, **k))
    monkeypatch.setattr(modeling.Lfm2ShortConv, "forward", doubled)
    expected = chat(model)
    ccv.transformers.enable()
    assert_close(chat(model), expected, rtol=0, atol=1e-4)
    ccv.transformers.disable()


def test_a_block_with_the_same_names_and_another_step_is_not_fused(tmp_path):
    def load(name, product):
        text = inspect.getsource(modeling.Lfm2ShortConv).replace("B * x", product)
        path = tmp_path / f"{name}.py"
        path.write_text(text)
        names = vars(modeling) | {"__name__": name}
        exec(compile(text, path, "exec"), names)
        return names["Lfm2ShortConv"]

    assert _gated_block.is_known(load("copied", "B * x"))
    assert not _gated_block.is_known(load("changed", "(1 + B) * x"))


def test_the_functions_stay_the_kind_of_object_that_they_are():
    def describe():
        function = modeling.causal_conv1d_fn
        called = function.forward if HAS_SEAMS else function
        return type(function), inspect.signature(called)

    before, stock = describe(), dict(vars(modeling))
    with watch_log() as records:
        ccv.transformers.enable()
    assert describe() == before
    said = [record.getMessage() for record in records]
    assert f"ccv has replaced {modeling.__name__}.causal_conv1d_fn" in said
    ccv.transformers.disable()
    assert vars(modeling) == stock


def test_a_model_that_is_saved_whole_holds_nothing_of_ccv():
    expected, file = chat(create_model("lfm2")), io.BytesIO()
    ccv.transformers.enable()
    model = create_model("lfm2")
    chat(model)
    torch.save(model, file)
    assert b"ccv._" not in file.getvalue()
    file.seek(0)
    loaded, before = torch.load(file, weights_only=False), ccv.launch_count()
    assert_close(chat(loaded), expected, rtol=0, atol=1e-4)
    assert ccv.launch_count() - before == 3


@needs_seams
def test_another_model_may_reuse_a_function():
    ccv.transformers.enable()

    @transformers.integrations.use_kernelized_func([modeling.causal_conv1d_fn])
    class Mixer(torch.nn.Module):
        def forward(self, x):
            return modeling.causal_conv1d_fn(x, torch.tensor([[10.0, 1]]))

    before = ccv.launch_count()
    assert Mixer()(torch.ones(1, 1, 2)).tolist() == [[[1, 11]]]
    assert ccv.launch_count() - before == 1


def differentiate(model, around_forward, **batch):
    with around_forward:
        loss = model(**batch, use_cache=False).loss
    return torch.autograd.grad(loss, list(model.parameters()))


@pytest.mark.parametrize("is_packed", [False, True][: 1 + HAS_FORWARD])
@pytest.mark.filterwarnings("ignore:`gradient_checkpointing_enable`")
def test_a_checkpoint_recomputes_without_the_forward_pass_modes(is_packed):
    model, batch = create_model("lfm2").train(), {"input_ids": TOKENS, "labels": TOKENS}
    if is_packed:
        batch["seq_idx"] = (torch.arange(12) // 5).expand(2, -1)
    ccv.transformers.enable()
    expected = differentiate(model, contextlib.nullcontext(), **batch)
    model.gradient_checkpointing_enable({"use_reentrant": False})
    counter = FlopCounterMode(display=False)
    assert_close(differentiate(model, counter, **batch), expected, rtol=0, atol=0)
    counts = counter.get_flop_counts()["Global"]
    ours = [count for op, count in counts.items() if "ccv" in str(op)]
    assert ours == [2 * TOKENS.numel() * 64 * 3]


PACKING = {
    "lfm2": lambda: transformers.Lfm2Config(**CONV_AND_ATTENTION),
    "lfm2_moe": lambda: transformers.Lfm2MoeConfig(
        **CONV_AND_ATTENTION,
        num_dense_layers=1,
        moe_intermediate_size=16,
        num_experts=4,
    ),
    "lfm3": lambda: transformers.Lfm3Config(**CONV_AND_ATTENTION),
}
CONV_AND_ATTENTION = ATTENTION | {
    "layer_types": ["conv", "full_attention"],
    "pad_token_id": 0,
}
ROWS = [[5, 6, 7, 8, 9], [11, 12], [20, 21, 22, 23]]
needs_packing = pytest.mark.skipif(not HAS_FORWARD, reason="it needs transformers 5.25")


def collate():
    collator = transformers.DataCollatorWithFlattening(return_seq_idx=True)
    return collator([{"input_ids": row} for row in ROWS])


@needs_packing
@pytest.mark.parametrize("family", PACKING)
def test_packed_training_equals_each_sequence_alone(family):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(PACKING[family]())

    def measure(logits):
        weights = [p for name, p in model.named_parameters() if "conv" in name]
        return logits, torch.autograd.grad(logits.square().mean(), weights)

    alone = [model(torch.tensor([row]), use_cache=False).logits for row in ROWS]
    expected = measure(torch.cat(alone, 1))
    ccv.transformers.enable()
    found = measure(model(**collate(), use_cache=False).logits)
    assert_close(found, expected, rtol=1e-4, atol=1e-4)


@needs_packing
@pytest.mark.parametrize(
    ("family", "use_cache", "reason"),
    [("lfm2", True, "need use_cache=False"), ("qwen3_5", False, "it has seq_idx")],
)
def test_packing_is_refused_where_another_layer_would_mix(family, use_cache, reason):
    model = create_model(family)
    ccv.transformers.enable()
    with watch_log() as records, pytest.raises(ValueError, match="packed sequences"):
        model(**collate(), use_cache=use_cache)
    assert reason in records[0].getMessage()
