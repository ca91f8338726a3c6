"""Each way to compute a workload, with its operands in the layout it likes best."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from torch import Tensor
from torch._inductor.utils import run_and_get_code

import ccv

WORKLOADS = Path(__file__).resolve().parents[2] / "fixtures" / "workloads.json"

Results = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Workload:
    name: str
    x: Tensor
    weight: Tensor
    state: Tensor
    offsets: list[int]
    activation: str
    dilation: int

    @staticmethod
    def read(case: dict[str, Any]) -> "Workload":
        def fill(key: str) -> Tensor:
            tensor = case["inputs"][key]
            return (torch.rand(tensor["shape"]) * 2 - 1).to(
                getattr(torch, tensor["dtype"])
            )

        return Workload(
            case["name"],
            x=fill("inputT"),
            weight=fill("weightT"),
            state=fill("initialStateT"),
            offsets=case["inputs"]["cumulativeSequenceLengthT"]["data"]["values"],
            activation=case["attrs"]["activation"],
            dilation=case["attrs"]["dilation"],
        )

    def list_batches(self) -> list[tuple[Tensor, Tensor]]:
        """Returns [B, L, C] tokens and their states: one batch, unless it is ragged."""
        lengths = [end - start for start, end in itertools.pairwise(self.offsets)]
        if len(set(lengths)) == 1:
            return [(self.x.unflatten(0, (len(lengths), -1)), self.state)]
        parts = zip(self.x.split(lengths), self.state, strict=True)
        return [(x[None], state[None]) for x, state in parts]

    def finish(self, sums: Tensor) -> Tensor:
        return (F.silu(sums) if self.activation == "silu" else sums).to(self.x.dtype)


@dataclass(frozen=True)
class Contender:
    """`run` is timed, and `read` turns what it gives into [N, C] and [B, C, P]."""

    run: Callable[[], Any]
    read: Callable[[Any], Results]


def _join(outputs: list[Tensor], states: list[Tensor]) -> Results:
    return torch.cat([y.flatten(0, 1) for y in outputs]), torch.cat(states)


def _read_time_major(results: list[Results]) -> Results:
    return _join([y for y, _ in results], [state.mT for _, state in results])


def _read_channel_major(results: list[Results]) -> Results:
    return _join([y.mT for y, _ in results], [state for _, state in results])


def compute_exactly(work: Workload) -> Results:
    results = []
    for x, state in work.list_batches():
        v = torch.cat([state.mT, x], dim=1).double()
        sums = _sum_taps(v, work.weight[:, 0].T.double(), work.dilation, x.shape[1])
        output = F.silu(sums) if work.activation == "silu" else sums
        results.append((output, v[:, x.shape[1] :]))
    return _read_time_major(results)


def _sum_taps(v: Tensor, taps: Tensor, dilation: int, length: int) -> Tensor:
    """`v` is [B, P + length, C], and `taps` [K, C]."""
    sums = v[:, :length] * taps[0]
    for k in range(1, len(taps)):
        sums = torch.addcmul(sums, v[:, k * dilation : k * dilation + length], taps[k])
    return sums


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


def _formulate(work: Workload, taps: Tensor) -> dict[str, Callable[..., Results]]:
    """Shifted multiply-adds, on [B, L, C] tokens and a [B, P, C] state."""
    history = work.state.shape[2]

    def convolve(v: Tensor) -> Tensor:
        return work.finish(_sum_taps(v, taps, work.dilation, v.shape[1] - history))

    def whole(x: Tensor, state: Tensor) -> Results:
        v = torch.cat([state, x], dim=1)
        return convolve(v), v[:, -history:].clone()

    def head_only(x: Tensor, state: Tensor) -> Results:
        if x.shape[1] <= history:
            return whole(x, state)
        head = torch.cat([state, x[:, :history]], dim=1)
        return torch.cat([convolve(head), convolve(x)], dim=1), x[:, -history:].clone()

    def by_row(x: Tensor, state: Tensor) -> Results:
        rows = [*state.unbind(1), *x.unbind(1)]
        outputs = []
        for t in range(x.shape[1]):
            terms = (rows[t + k * work.dilation] * tap for k, tap in enumerate(taps))
            outputs.append(work.finish(sum(terms, next(terms))))
        return torch.stack(outputs, dim=1), torch.stack(rows[-history:], dim=1)

    is_short = len(work.x) <= 8 * len(work.state)
    return {"whole": whole, "by row": by_row} if is_short else {"head only": head_only}


def _compile(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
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

    for name, function in _formulate(work, taps.float()).items():
        run = _compile(over(function), batches)
        yield f"torch.compile: {name}", Contender(run, _read_time_major)
    for name, function in _formulate(work, taps).items():
        run = functools.partial(over(function), batches)
        yield f"eager: {name}", Contender(run, _read_time_major)


def _list_channel_major(work: Workload) -> list[tuple[Tensor, Tensor]]:
    return [(x.mT.contiguous(), state) for x, state in work.list_batches()]


def _create_conv1d(work: Workload) -> Contender:
    batches = _list_channel_major(work)

    def convolve(x: Tensor, state: Tensor) -> Results:
        v = torch.cat([state, x], dim=2)
        sums = F.conv1d(v, work.weight, dilation=work.dilation, groups=v.shape[1])
        return work.finish(sums), v[..., x.shape[2] :].clone()

    return Contender(
        lambda: [convolve(*batch) for batch in batches], _read_channel_major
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
        return _read_channel_major(tensors)

    return Contender(lambda: [session.run(None, feed) for feed in feeds], read)


def create_peers(work: Workload, threads: int) -> dict[str, Contender]:
    """A name is that of a peer, and after a colon that of its formulation."""
    torch.compiler.reset()
    return dict(_create_shifted(work)) | {
        "eager: conv1d": _create_conv1d(work),
        "ONNX Runtime": _create_onnx_runtime(work, threads),
    }
