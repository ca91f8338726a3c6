"""Models as onnxruntime-genai's builder exports them for a CPU."""

import json
import runpy
from unittest import mock

import numpy as np
import onnx
import pytest
import tokenizers
import torch
import transformers
from onnx_models import make_options
from onnxruntime import InferenceSession
from support import run_python

import ccv

pytestmark = pytest.mark.slow
pytest.importorskip("onnxruntime_genai", reason="it needs the newest ONNX Runtime")

SIZES = {
    "vocab_size": 97, "hidden_size": 64, "intermediate_size": 64,
    "num_hidden_layers": 3, "num_attention_heads": 2, "num_key_value_heads": 2,
    "initializer_range": 0.2, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0,
    "max_position_embeddings": 128,
}  # fmt: skip
TOKENS = np.random.default_rng(0).integers(3, 97, (1, 20))


def create_lfm2():
    config = transformers.Lfm2Config(
        **SIZES, layer_types=["conv", "full_attention", "conv"],
        block_auto_adjust_ff_dim=False,
    )  # fmt: skip
    return transformers.Lfm2ForCausalLM(config)


def create_qwen3_5():
    text = SIZES | {
        "layer_types": ["linear_attention", "full_attention", "linear_attention"],
        "head_dim": 32,
        "linear_key_head_dim": 16,
        "linear_value_head_dim": 16,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 2,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 1e7,
            "partial_rotary_factor": 0.25,
            "mrope_interleaved": True,
            "mrope_section": [2, 1, 1],
        },
    }
    vision = {"depth": 1, "hidden_size": 32, "num_heads": 2, "out_hidden_size": 64}
    config = transformers.Qwen3_5Config(text_config=text, vision_config=vision)
    return transformers.Qwen3_5ForConditionalGeneration(config)


@pytest.fixture(scope="module", params=[create_lfm2, create_qwen3_5])
def exported(request, tmp_path_factory):
    """Returns the folder of an export, and the logits that transformers gives."""
    torch.manual_seed(0)
    model, folder = request.param().eval(), tmp_path_factory.mktemp("genai")
    model.save_pretrained(folder / "saved")
    words = tokenizers.models.WordLevel({str(i): i for i in range(97)}, "0")
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(words), eos_token="2"
    ).save_pretrained(folder / "saved")
    paths = ["-i", folder / "saved", "-o", folder / "onnx", "-c", folder / "cache"]
    options = ["--extra_options", "hf_token=false", "exclude_embeds=false"]
    command = ["builder", *map(str, paths), "-p", "fp32", "-e", "cpu", *options]
    with mock.patch("sys.argv", command):
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
    with torch.no_grad():
        return folder / "onnx", model(torch.from_numpy(TOKENS)).logits.numpy()


def predict(session):
    """Returns the logits of a prompt, and of two tokens that follow it one by one."""
    sizes = {"batch_size": 1, "past_sequence_length": 0, "kv_cache_dim": 32}
    feeds = {
        port.name: np.zeros([sizes.get(size, size) for size in port.shape], np.float32)
        for port in session.get_inputs()
        if port.name.startswith("past")
    }
    ranks = {port.name: len(port.shape) for port in session.get_inputs()}
    states, logits = list(feeds), []
    for start, end in [(0, 18), (18, 19), (19, 20)]:
        feeds["input_ids"] = TOKENS[:, start:end]
        feeds["attention_mask"] = np.ones((1, end), np.int64)
        if "position_ids" in ranks:
            repeats = (3, 1, 1)[-ranks["position_ids"] :]
            feeds["position_ids"] = np.tile(np.arange(start, end), repeats)
        names = ["present" + name[name.index(".") :] for name in states]
        step, *presents = session.run(["logits", *names], feeds)
        feeds |= zip(states, presents, strict=True)
        logits.append(step)
    return np.concatenate(logits, axis=1)


def test_each_convolution_runs_on_ccv(exported, tmp_path):
    folder, expected = exported
    nodes = onnx.load(folder / "model.onnx", load_external_data=False).graph.node
    assert [node.op_type for node in nodes].count("CausalConvWithState") == 2

    options = make_options()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "profile")
    session, before = (
        InferenceSession(folder / "model.onnx", options),
        ccv.launch_count(),
    )
    ours = predict(session)
    assert ccv.launch_count() - before == 6
    with open(session.end_profiling()) as profile:
        events = [event.get("args", {}) for event in json.load(profile)]
    providers = [
        event["provider"]
        for event in events
        if event.get("op_name") == "CausalConvWithState"
    ]
    assert providers == ["CcvExecutionProvider"] * 6

    theirs = predict(InferenceSession(folder / "model.onnx", make_options(False)))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-3)


def test_genais_own_loop_generates_the_same_tokens(exported):
    run_python(f"""
        import ccv
        import onnxruntime_genai as genai

        def generate(config):
            model = genai.Model(config)
            parameters = genai.GeneratorParams(model)
            parameters.set_search_options(max_length=28, min_length=28, do_sample=False)
            generator = genai.Generator(model, parameters)
            generator.append_tokens({TOKENS[0].tolist()})
            while not generator.is_done():
                generator.generate_next_token()
            return generator.get_sequence(0).tolist()

        theirs = generate(genai.Config({str(exported[0])!r}))
        assert ccv.launch_count() == 0
        name = "CcvExecutionProvider"
        genai.register_execution_provider_library(name, ccv.onnxruntime.library_path())
        config = genai.Config({str(exported[0])!r})
        config.append_provider(name)
        assert generate(config) == theirs
        assert ccv.launch_count() >= 16
    """)
