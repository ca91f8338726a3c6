"""ONNX Runtime's own kernels for the dense op and the Varlen op."""

import ctypes
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from benchmark.contenders import Contender, Field, to_numpy
from benchmark.workloads import Results, Workload, read_channel_major

VERSION = onnxruntime.__version__


def _get_onnx_type(array: Any) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(array.dtype)


def _start_session(
    op: str,
    work: Workload,
    operands: list[str],
    weight: Tensor,
    feed: dict[str, Any],
    threads: int,
) -> onnxruntime.InferenceSession:
    """Returns a session of one node, on "w" and on arrays of the types in `feed`."""

    def declare(name: str, like: str) -> onnx.ValueInfoProto:
        elements = _get_onnx_type(feed[like])
        return onnx.helper.make_tensor_value_info(name, elements, None)

    node = onnx.helper.make_node(
        op, operands, ["y", "final"],
        domain="com.microsoft", activation=work.activation, dilation=work.dilation,
    )  # fmt: skip
    graph = onnx.helper.make_graph(
        [node],
        op,
        [declare(name, like=name) for name in feed],
        [declare(name, like="x") for name in node.output],
        [onnx.numpy_helper.from_array(to_numpy(weight), "w")],
    )
    model = onnx.helper.make_model(
        graph,
        ir_version=10,
        opset_imports=[onnx.helper.make_opsetid("com.microsoft", 1)],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _create_dense_op(work: Workload, threads: int) -> Contender:
    """Its CPU kernel has only f32, and the conversions are left out of its time."""
    feeds = [
        {"x": x.float().numpy(), "state": state.float().numpy()}
        for x, state in work.list_channel_major()
    ]
    session = _start_session(
        "CausalConvWithState", work, ["x", "w", "", "state"],
        work.weight.float(), feeds[0], threads,
    )  # fmt: skip

    def read(results: Any) -> Results:
        tensors = [(torch.from_numpy(y), torch.from_numpy(s)) for y, s in results]
        return read_channel_major(tensors)

    return Contender(lambda: [session.run(None, feed) for feed in feeds], read)


def _create_varlen_op(work: Workload, threads: int, dtype: torch.dtype) -> Contender:
    """The conversions to `dtype` are left out of its time."""
    feed = {
        "x": to_numpy(work.x.to(dtype)),
        "offsets": np.array(work.offsets, np.int32),
        "state": to_numpy(work.state.to(dtype)),
    }
    session = _start_session(
        "VarlenCausalConvWithState", work, ["x", "w", "offsets", "", "state"],
        work.weight.to(dtype), feed, threads,
    )  # fmt: skip
    # session.run takes no bf16.
    wrap = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type
    values = {name: wrap(array, _get_onnx_type(array)) for name, array in feed.items()}

    def unwrap(value: Any) -> Tensor:
        tensor = torch.empty(value.shape(), dtype=dtype)
        ctypes.memmove(tensor.data_ptr(), value.data_ptr(), tensor.nbytes)
        return tensor

    return Contender(
        lambda: session.run_with_ort_values(None, values),
        lambda results: (unwrap(results[0]), unwrap(results[1])),
    )


def create(work: Workload, threads: int) -> Field:
    yield "ORT dense", _create_dense_op(work, threads)
    for dtype in dict.fromkeys([work.x.dtype, torch.float32]):
        yield f"ORT varlen: {dtype}", _create_varlen_op(work, threads, dtype)
