"""Inkling 2, whose keys and values pass through taps that change with each token."""

import pytest
import torch
import transformers
from torch.testing import assert_close
from transformers_support import SMALL

import ccv
import ccv.transformers

modeling = pytest.importorskip("transformers.models.inkling2.modeling_inkling2")


@pytest.fixture
def model():
    torch.manual_seed(0)
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 32}
    config = transformers.Inkling2TextConfig(
        **SMALL, **heads, **{f"swa_{name}": value for name, value in heads.items()},
        unpadded_vocab_size=97, layer_types=["hybrid_sliding", "hybrid"],
        moe_intermediate_size=32, n_routed_experts=4, num_experts_per_tok=2,
        initializer_range=0.2, eos_token_id=2,
    )  # fmt: skip
    created = transformers.AutoModelForCausalLM.from_config(config).eval()
    # These start as zeros, which would hide the order of the taps.
    for layer in list_dynamic_layers(created):
        torch.nn.init.normal_(layer.static_weight)
    yield created
    ccv.transformers.disable()


def list_dynamic_layers(model):
    kind = modeling.Inkling2DynamicShortConvolution
    return [module for module in model.modules() if isinstance(module, kind)]


def count_launches(model):
    """Returns a list that gets the launches of each call of a dynamic layer."""
    counts = []
    for layer in list_dynamic_layers(model):
        layer.register_forward_pre_hook(lambda *_: counts.append(ccv.launch_count()))
        layer.register_forward_hook(
            lambda *_: counts.append(ccv.launch_count() - counts.pop())
        )
    return counts


@pytest.mark.parametrize("length", [2, 40])
def test_generates_the_same_tokens(model, length):
    prompts, counts = torch.randint(3, 97, (2, length)), count_launches(model)

    def generate():
        counts.clear()
        return model.generate(
            prompts, min_new_tokens=6, max_new_tokens=6, do_sample=False,
            output_logits=True, return_dict_in_generate=True,
        )  # fmt: skip

    ccv.transformers.enable()
    ours = generate()
    assert counts == [1] * 12
    ccv.transformers.disable()
    theirs = generate()
    assert counts == [0] * 12
    assert torch.equal(ours.sequences, theirs.sequences)
    assert_close(ours.logits, theirs.logits, rtol=0, atol=1e-4)


def test_trains_with_the_same_gradients(model):
    tokens, counts = torch.randint(3, 97, (2, 12)), count_launches(model)
    parameters = [p for layer in list_dynamic_layers(model) for p in layer.parameters()]
    parameters.append(model.get_input_embeddings().weight)

    def differentiate():
        loss = model(tokens, labels=tokens, use_cache=False).loss
        return torch.autograd.grad(loss, parameters)

    expected = differentiate()
    ccv.transformers.enable()
    assert_close(differentiate(), expected, rtol=1e-4, atol=1e-5)
    assert counts == [0, 0, 1, 1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("num_old", [0, 1, 3, 9])
def test_a_context_of_any_length(model, num_old, dtype):
    shapes = [(2, 8, num_old + 5), (4, 8), (2, 5, 2, 4)]
    arguments = [torch.randn(shape, dtype=dtype) for shape in shapes]
    expected, before = modeling.dynamic_causal_conv1d_fn(*arguments), ccv.launch_count()
    ccv.transformers.enable()
    assert_close(modeling.dynamic_causal_conv1d_fn(*arguments), expected)
    assert ccv.launch_count() == before + 1
