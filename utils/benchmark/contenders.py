"""Each way to compute a workload, with its operands in the layout it likes best."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor
from torch._inductor.utils import run_and_get_code

import ccv
from benchmark.workloads import (
    Results,
    Workload,
    convolve_with_conv1d,
    formulate,
    read_channel_major,
    read_time_major,
)


@dataclass(frozen=True)
class Contender:
    """`run` is timed, and `read` turns what it gives into [N, C] and [B, C, P]."""

    run: Callable[[], Any]
    read: Callable[[Any], Results]


def create_ccv(work: Workload) -> Contender:
    offsets = torch.tensor(work.offsets, dtype=torch.int32)
    return Contender(
        lambda: ccv.varlen_causal_conv(
            work.x, work.weight, offsets, None, work.state,
            activation=work.activation, dilation=work.dilation,
        ),
        lambda results: results[:2],
    )  # fmt: skip


def create_copy(work: Workload) -> Callable[[], object]:
    x, state = work.x.clone(), work.state.clone()
    return lambda: (x.copy_(work.x), state.copy_(work.state))


def run_vectorized(compiled: Callable[[], Any]) -> Any:
    """Makes a first call, and returns its result."""
    result, sources = run_and_get_code(compiled)
    if not any("at::vec::Vectorized" in source for source in sources):
        raise RuntimeError("Inductor did not vectorize, and would be an unfair peer")
    return result


def compile_peer(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    compiled = torch.compile(function, fullgraph=True, dynamic=False)
    run_vectorized(lambda: compiled(*arguments))
    return lambda: compiled(*arguments)


def _create_shifted(work: Workload) -> Iterator[tuple[str, Contender]]:
    taps = work.weight[:, 0].T.contiguous()
    batches = [(x, state.mT.contiguous()) for x, state in work.list_batches()]

    def over(function: Callable[..., Results]) -> Callable[..., list[Results]]:
        return lambda batches: [function(x, state) for x, state in batches]

    for name, function in formulate(work, taps.float()).items():
        run = compile_peer(over(function), batches)
        yield f"torch.compile: {name}", Contender(run, read_time_major)
    for name, function in formulate(work, taps).items():
        run = functools.partial(over(function), batches)
        yield f"eager: {name}", Contender(run, read_time_major)


def _list_channel_major(work: Workload) -> list[tuple[Tensor, Tensor]]:
    return [(x.mT.contiguous(), state) for x, state in work.list_batches()]


def _create_conv1d(work: Workload) -> Contender:
    batches = _list_channel_major(work)

    return Contender(
        lambda: [convolve_with_conv1d(work, *batch) for batch in batches],
        read_channel_major,
    )


def _to_numpy(tensor: Tensor) -> Any:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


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
        [onnx.numpy_helper.from_array(_to_numpy(weight), "w")],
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
        for x, state in _list_channel_major(work)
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
        "x": _to_numpy(work.x.to(dtype)),
        "offsets": np.array(work.offsets, np.int32),
        "state": _to_numpy(work.state.to(dtype)),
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


def create_peers(work: Workload, threads: int) -> dict[str, Contender]:
    """A name is that of a peer, and after a colon that of its formulation."""
    torch.compiler.reset()
    varlen = {
        f"ORT varlen: {dtype}": _create_varlen_op(work, threads, dtype)
        for dtype in dict.fromkeys([work.x.dtype, torch.float32])
    }
    return {
        **dict(_create_shifted(work)),
        "eager: conv1d": _create_conv1d(work),
        "ORT dense": _create_dense_op(work, threads),
        **varlen,
    }
