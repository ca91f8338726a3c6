"""PyTorch, compiled and eager, in each formulation."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from benchmark.contenders import Contender, Field, compile_peer
from benchmark.workloads import (
    Results,
    Workload,
    convolve_with_conv1d,
    formulate,
    read_channel_major,
    read_time_major,
)

VERSION = torch.__version__

# A step for each of more taps is slow to compile, and eager PyTorch rounds after each.
_MOST_UNROLLED_TAPS = 16


def _reduce_windows(work: Workload, taps: Tensor) -> Callable[..., Results]:
    """A sum over an axis of taps, which Inductor compiles to a loop."""
    history = work.state.shape[2]

    def convolve(x: Tensor, state: Tensor) -> Results:
        v = torch.cat([state, x], dim=1)
        windows = v.unfold(1, history + 1, 1)[..., :: work.dilation].mT
        return work.finish((windows * taps).sum(2)), v[:, -history:].clone()

    return convolve


def _create_time_major(work: Workload) -> Field:
    taps = work.weight[:, 0].T.contiguous()
    batches = [(x, state.mT.contiguous()) for x, state in work.list_batches()]

    def over(function: Callable[..., Results]) -> Callable[..., list[Results]]:
        return lambda batches: [function(x, state) for x, state in batches]

    if len(taps) <= _MOST_UNROLLED_TAPS:
        compiled, eager = formulate(work, taps.float()), formulate(work, taps)
    else:
        compiled, eager = {"windows": _reduce_windows(work, taps.float())}, {}
    for name, function in compiled.items():
        run = compile_peer(over(function), batches)
        yield f"torch.compile: {name}", Contender(run, read_time_major)
    for name, function in eager.items():
        run = functools.partial(over(function), batches)
        yield f"eager: {name}", Contender(run, read_time_major)


def _create_conv1d(work: Workload) -> Contender:
    batches = work.list_channel_major()

    return Contender(
        lambda: [convolve_with_conv1d(work, *batch) for batch in batches],
        read_channel_major,
    )


def create(work: Workload, threads: int) -> Field:
    torch.set_num_threads(threads)
    torch.compiler.reset()
    yield from _create_time_major(work)
    yield "eager: conv1d", _create_conv1d(work)
