"""Each way to compute a workload, with its operands in the layout it likes best."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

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


def compile_peer(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    compiled = torch.compile(function, fullgraph=True, dynamic=False)
    _, sources = run_and_get_code(lambda: compiled(*arguments))
    if not any("at::vec::Vectorized" in source for source in sources):
        raise RuntimeError("Inductor did not vectorize, and would be an unfair peer")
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


def _create_onnx_runtime(work: Workload, threads: int) -> Contender:
    """Its CPU kernel has only f32, and the conversions are left out of its time."""

    def declare(*names: str) -> list[onnx.ValueInfoProto]:
        float32 = onnx.TensorProto.FLOAT
        return [onnx.helper.make_tensor_value_info(n, float32, None) for n in names]

    node = onnx.helper.make_node(
        "CausalConvWithState", ["x", "w", "", "state"], ["y", "final"],
        domain="com.microsoft", activation=work.activation, dilation=work.dilation,
    )  # fmt: skip
    weight = onnx.numpy_helper.from_array(work.weight.float().numpy(), "w")
    model = onnx.helper.make_model(
        onnx.helper.make_graph(
            [node], "dense", declare("x", "state"), declare("y", "final"), [weight]
        ),
        ir_version=10,
        opset_imports=[onnx.helper.make_opsetid("com.microsoft", 1)],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feeds = [
        {"x": x.float().numpy(), "state": state.float().numpy()}
        for x, state in _list_channel_major(work)
    ]

    def read(results: Any) -> Results:
        tensors = [(torch.from_numpy(y), torch.from_numpy(s)) for y, s in results]
        return read_channel_major(tensors)

    return Contender(lambda: [session.run(None, feed) for feed in feeds], read)


def create_peers(work: Workload, threads: int) -> dict[str, Contender]:
    """A name is that of a peer, and after a colon that of its formulation."""
    torch.compiler.reset()
    return dict(_create_shifted(work)) | {
        "eager: conv1d": _create_conv1d(work),
        "ONNX Runtime": _create_onnx_runtime(work, threads),
    }
