"""What ccv costs, and what it saves, inside transformers and ONNX Runtime."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from onnx import TensorProto, helper
from transformers.models.qwen3_5 import modeling_qwen3_5

import ccv
from benchmark import timing

Calls = dict[str, Callable[[], object]]

_CHANNELS, _TAPS, _TURN = 8192, 4, 512


def _get_functions(name: str) -> tuple[Any, Any]:
    """Returns the model's own function, and the hooked one."""
    own = dict(vars(modeling_qwen3_5))
    ccv.transformers.disable()
    ccv.transformers.enable()
    hooked = getattr(modeling_qwen3_5, name)
    # The model's functions call each other, so they go back. disable() would do
    # that too, but also switch off the hooked one.
    vars(modeling_qwen3_5).update(own)
    return own[name], hooked


def _prepare_decode(channels: int) -> Calls:
    x, state = torch.ones(1, channels), torch.ones(1, channels, _TAPS)
    weight = torch.ones(channels, _TAPS)
    call = (x[..., None], state, weight, None, "silu")
    own, hooked = _get_functions("causal_conv1d_update")
    return {
        "raw": lambda: ccv.pooled_causal_conv(
            x, weight, None, None, state, None, activation="silu", tokens_per_sequence=1
        ),
        "hooked": lambda: hooked(*call),
        "the model's own": lambda: own(*call),
    }


def _prepare_turn() -> Calls:
    conv = torch.nn.Conv1d(_CHANNELS, _CHANNELS, _TAPS, groups=_CHANNELS, bias=False)
    config = transformers.Qwen3_5TextConfig(
        num_hidden_layers=1, layer_types=["linear_attention"]
    )
    x = torch.ones(1, _TURN, _CHANNELS).mT
    call = (conv, x, transformers.DynamicCache(config=config), 0, "silu")
    own, hooked = _get_functions("causal_conv1d_forward")
    own(*call)
    tokens, weight = x[0].T, conv.weight
    state = torch.ones(1, _CHANNELS, _TAPS)
    return {
        "raw": lambda: ccv.pooled_causal_conv(
            tokens, weight, [0, _TURN], None, state, None, activation="silu"
        ),
        "hooked": lambda: hooked(*call),
        "the model's own": lambda: own(*call),
    }


def _prepare_sessions() -> Calls:
    feeds = {
        "x": np.ones((_TURN, _CHANNELS), np.float32),
        "weight": np.ones((_CHANNELS, 1, _TAPS), np.float32),
        "offsets": np.array([0, _TURN], np.int32),
        "state": np.ones((1, _CHANNELS, _TAPS - 1), np.float32),
    }
    node = helper.make_node(
        "VarlenCausalConvWithState",
        ["x", "weight", "offsets", "", "state"],
        ["y", "final"],
        domain="com.microsoft",
        activation="silu",
    )
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in feeds.items()
    ]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    model = helper.make_model(
        helper.make_graph([node], "conv", inputs, [output]),
        ir_version=10,
        opset_imports=[helper.make_opsetid("com.microsoft", 1)],
    )
    calls: Calls = {}
    for name in ("ccv", "its own kernel"):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        if name == "ccv":
            ccv.onnxruntime.enable(options)
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        calls[name] = functools.partial(session.run, None, feeds)
    return calls


def _report(title: str, calls: Calls, rounds: int) -> None:
    times = timing.time_interleaved(calls, rounds)
    figures = (f"{name} {time.seconds * 1e6:.1f} µs" for name, time in times.items())
    print(f"{title}: {', '.join(figures)}")


def main() -> None:
    timing.keep_freed_memory()
    torch.set_num_threads(1)
    with torch.no_grad():
        for channels in (16, _CHANNELS):
            _report(f"Decode, {channels} channels", _prepare_decode(channels), 201)
        _report(f"A later turn of {_TURN} tokens", _prepare_turn(), 15)
    _report(f"ONNX Runtime, {_TURN} tokens", _prepare_sessions(), 15)


if __name__ == "__main__":
    main()
