"""The plug-in under a real vLLM's layers on the CPU. `make test-vllm` runs this.

PyPI's wheel lacks vLLM's C++ for CPUs. So the recurrence that follows a convolution
has a stand-in here, which passes its inputs on. The expected results are those of
vLLM's own prefill, which is in Python, on the same tokens.
"""

import dataclasses
import importlib
import os
from unittest import mock

import pytest
import torch
import transformers
from torch.testing import assert_close

import ccv

os.environ |= {
    "CUDA_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": "lo",
    "TRITON_INTERPRET": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_PLUGINS": "",
    "VLLM_TARGET_DEVICE": "cpu",
}

WIDTH, NUM_SLOTS = 128, 6
SIZES = {"hidden_size": WIDTH, "num_attention_heads": 2, "num_key_value_heads": 2}
# In each step, the slot and the length of each sequence. Decoding ones come first.
STEPS = [
    [(3, 9), (1, 2)],
    [(3, 1), (4, 5), (1, 40)],
    [(1, 1), (4, 1), (3, 1)],
]


def load(name):
    return importlib.import_module(f"vllm.{name}")


def load_mamba(name):
    return load(f"model_executor.layers.mamba.{name}")


def scan(x, dt, A, B, C, *_, out, **__):  # noqa: N803
    out.copy_(x + (B + C).mean((-1, -2))[:, None, None])


def apply_delta_rule(query, key, value, **_):
    return value + query + key, None


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vllm")
    transformers.Qwen3_5TextConfig(
        **SIZES, architectures=["Qwen3_5ForCausalLM"], num_hidden_layers=4,
        linear_key_head_dim=32, linear_value_head_dim=32,
        linear_num_key_heads=2, linear_num_value_heads=2,
    ).save_pretrained(folder)  # fmt: skip
    config = load("engine.arg_utils").EngineArgs(
        str(folder), skip_tokenizer_init=True, enforce_eager=True, dtype="bfloat16",
        max_model_len=64, compilation_config={"custom_ops": ["none"]},
    ).create_engine_config()  # fmt: skip
    with (
        load("config").set_current_vllm_config(config),
        mock.patch.multiple(
            load_mamba("mamba_mixer2"),
            mamba_chunk_scan_combined_varlen=scan,
            selective_state_update=lambda _, *args, **kwargs: scan(*args, **kwargs),
        ),
        mock.patch.multiple(
            load("_cpu_ops"),
            # vLLM's order of a packed weight is none that ccv may rely on.
            causal_conv1d_weight_pack=lambda weight: weight.flip(0, 1),
            chunk_gated_delta_rule_cpu=apply_delta_rule,
            fused_gdn_gating_cpu=lambda **_: (None, None),
            fused_sigmoid_gating_delta_rule_update_cpu=lambda q, k, v, **_: (
                apply_delta_rule(q, k, v)[0]
            ),
        ),
        torch.inference_mode(),
    ):
        distributed = load("distributed")
        distributed.init_distributed_environment(
            1, 0, f"file://{folder}/store", 0, "gloo"
        )
        distributed.initialize_model_parallel()
        yield config


def create_layer(family, config, prefix):
    shared = {"model_config": config.model_config, "cache_config": config.cache_config}
    if family == "lfm2":
        options = transformers.Lfm2Config(**SIZES, conv_bias=True)
        return load_mamba("short_conv").ShortConv(
            options, WIDTH, 0, **shared, prefix=prefix
        )
    if family == "mamba2":
        return load_mamba("mamba_mixer2").MambaMixer2(
            WIDTH, 16, 4, 2 * WIDTH, True, False, num_heads=4, **shared, prefix=prefix
        )
    return load_mamba("gdn.qwen_gdn_linear_attn").QwenGatedDeltaNetAttention(
        config.model_config.hf_text_config, config, prefix
    )


def create_metadata(family, step, seen, num_decodes):
    kind = {
        "lfm2": load(
            "v1.attention.backends.short_conv_attn"
        ).ShortConvAttentionMetadata,
        "mamba2": load("v1.attention.backends.mamba2_attn").Mamba2AttentionMetadata,
        "qwen": load("v1.attention.backends.gdn_attn").GDNAttentionMetadata,
    }[family]
    slots, lengths = torch.tensor(step, dtype=torch.int32).T.contiguous()
    starts = torch.cat([lengths[:1] * 0, lengths.cumsum(0, dtype=torch.int32)])
    is_started, total = torch.tensor([s in seen for s, _ in step]), int(starts[-1])
    known = {
        "num_decodes": num_decodes,
        "num_decode_tokens": num_decodes,
        "num_prefills": len(step) - num_decodes,
        "num_prefill_tokens": total - num_decodes,
        "num_actual_tokens": total,
        "state_indices_tensor_d": slots[:num_decodes, None],
        "state_indices_tensor_p": slots[num_decodes:],
        "query_start_loc_p": starts[num_decodes:] - num_decodes,
        "has_initial_states_p": is_started[num_decodes:],
        "non_spec_state_indices_tensor": slots,
        "non_spec_query_start_loc": starts,
        "has_initial_state": is_started,
    }
    return kind(**{f.name: known.get(f.name) for f in dataclasses.fields(kind)})


def serve(family, config, prefix, decodes, is_packed=False):
    """Returns a layer's output in each step, and at the end its convolution's cache."""
    torch.manual_seed(0)
    with (
        load("utils.torch_utils").set_default_torch_dtype(torch.bfloat16),
        mock.patch("torch.cpu._is_avx512_bf16_supported", lambda: is_packed),
    ):
        layer = create_layer(family, config, prefix)
        for parameter in layer.parameters():
            parameter.data.normal_(0, 0.5 if parameter.dim() != 2 else 0.1)
        for module in layer.modules():
            if method := getattr(module, "quant_method", None):
                method.process_weights_after_loading(module)
        layer.kv_cache = [
            torch.randn(NUM_SLOTS, *shape) for shape in layer.get_state_shape()
        ]

        results, seen = [], set()
        for step in STEPS:
            num_decodes = sum(length == 1 for _, length in step) if decodes else 0
            metadata = {prefix: create_metadata(family, step, seen, num_decodes)}
            x = torch.randn(sum(length for _, length in step), WIDTH)
            with load("forward_context").set_forward_context(metadata, config):
                if family == "lfm2":
                    layer(x, output := torch.empty_like(x))
                else:
                    output = layer(x)
            results.append(output)
            seen |= {slot for slot, _ in step}
    return results, layer.kv_cache[0]


@pytest.fixture(scope="module")
def expected(config):
    """Gives vLLM's own results, and then loads the plug-in as vLLM does."""
    results = {
        family: serve(family, config, f"{family}.0", decodes=False)
        for family in ("lfm2", "mamba2", "qwen")
    }
    assert ccv.launch_count() == 0
    os.environ["VLLM_PLUGINS"] = "ccv"
    load("plugins").load_plugins_by_group("vllm.general_plugins")["ccv"]()
    return results


@pytest.mark.parametrize("is_packed", [False, True], ids=["plain", "AVX-512 BF16"])
@pytest.mark.parametrize("family", ["lfm2", "mamba2", "qwen"])
def test_a_layer_runs_on_ccv(family, is_packed, config, expected):
    before, prefix = ccv.launch_count(), f"{family}.{1 + is_packed}"
    outputs, cache = serve(family, config, prefix, True, is_packed)
    assert ccv.launch_count() - before == 4
    assert_close(cache, expected[family][1], rtol=0, atol=0)
    # vLLM's prefill rounds to bf16 before SiLU too.
    for ours, theirs in zip(outputs, expected[family][0], strict=True):
        assert (ours - theirs).norm() <= 2**-7 * theirs.norm()
