"""What a contender is, and the pieces that several benchmarks make theirs from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import torch
from torch import Tensor
from torch._inductor.utils import run_and_get_code

import ccv
from benchmark.workloads import Found, Workload


@dataclass(frozen=True)
class Contender:
    """`run` is timed, and `read` turns what it gives into [N, C] and [B, C, P]."""

    run: Callable[[], Any]
    read: Callable[[Any], Found]


Field = Iterator[tuple[str, Contender]]


def to_numpy(tensor: Tensor) -> Any:
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()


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
