"""What ccv costs, and what it saves, inside transformers and ONNX Runtime."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from onnx import TensorProto, helper, numpy_helper
from transformers.models.qwen3_5 import modeling_qwen3_5

import ccv
from benchmark import timing

Calls = dict[str, Callable[[], object]]

_CHANNELS, _TAPS, _TURN = 8192, 4, 512


@functools.cache
def _load_stock_copy() -> ModuleType:
    """Under this name, the hook does not take it for a modeling file."""
    name = f"{modeling_qwen3_5.__package__}.stock"
    spec = importlib.util.spec_from_file_location(name, modeling_qwen3_5.__file__)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _get_functions(name: str) -> tuple[Any, Any]:
    """Returns the model's own function, and the hooked one."""
    ccv.transformers.enable()
    return getattr(_load_stock_copy(), name), getattr(modeling_qwen3_5, name)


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


def _prepare_sessions(is_dense: bool, channels: int, length: int) -> Calls:
    """The dense op has its channels first, as in an export for a CPU."""
    state = np.ones((1, channels, _TAPS - 1), np.float32)
    feeds: dict[str, np.ndarray[Any, Any]] = {"state": state}
    if is_dense:
        feeds["x"] = np.ones((1, channels, length), np.float32)
        op, operands = "CausalConvWithState", ["x", "weight", "", "state"]
    else:
        feeds["x"] = np.ones((length, channels), np.float32)
        feeds["offsets"] = np.array([0, length], np.int32)
        op = "VarlenCausalConvWithState"
        operands = ["x", "weight", "offsets", "", "state"]
    node = helper.make_node(
        op, operands, ["y", "final"], domain="com.microsoft", activation="silu"
    )
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in feeds.items()
    ]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    weight = numpy_helper.from_array(np.ones((channels, 1, _TAPS), "f"), "weight")
    model = helper.make_model(
        helper.make_graph([node], "conv", inputs, [output], [weight]),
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
    for op, is_dense in [("dense", True), ("Varlen", False)]:
        for length, rounds in [(_TURN, 15), (1, 201)]:
            sessions = _prepare_sessions(is_dense, 6144, length)
            _report(f"ONNX Runtime, {op}, {length} x 6144", sessions, rounds)


if __name__ == "__main__":
    main()
