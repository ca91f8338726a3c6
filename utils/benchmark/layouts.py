"""ccv on NumPy's arrays with its results given, in the op's layouts and in others."""

import functools
from typing import Any

import torch
from torch import Tensor

import ccv
from benchmark.contenders import Contender, Field, to_numpy
from benchmark.workloads import Workload


def _lay_out(tensor: Tensor, is_packed: bool) -> Tensor:
    """Copies [..., C, K] weights or states. Packing puts the channels innermost."""
    copy = torch.empty(
        tensor.mT.shape if is_packed else tensor.shape, dtype=tensor.dtype
    )
    return (copy.mT if is_packed else copy).copy_(tensor)


def _bind(
    op: Any, work: Workload, is_packed: bool, *states: Any, **options: Any
) -> tuple[functools.partial[Any], Tensor]:
    """Returns the call, and the output that it writes."""
    output = torch.empty_like(work.x)
    run = functools.partial(
        op, to_numpy(work.x), to_numpy(_lay_out(work.weight[:, 0], is_packed)),
        torch.tensor(work.offsets, dtype=torch.int32).numpy(), None, *states,
        activation=work.activation, dilation=work.dilation, out=to_numpy(output),
        state_update=to_numpy(output.new_empty(len(work.state), 0, output.shape[1])),
        **options,
    )  # fmt: skip
    return run, output


def _create_varlen(work: Workload, is_packed: bool, is_in_place: bool) -> Contender:
    state = _lay_out(work.state, is_packed)
    final = state if is_in_place else torch.empty_like(state)
    run, output = _bind(
        ccv.varlen_causal_conv, work, is_packed, to_numpy(state),
        final_state=to_numpy(final),
    )  # fmt: skip
    return Contender(run, lambda _: (output, final))


def _create_shift(work: Workload) -> Contender:
    pool = _lay_out(work.state, is_packed=True)
    run, output = _bind(ccv.pooled_causal_conv, work, True, to_numpy(pool), None)
    return Contender(run, lambda _: (output, pool))


def _rotate(states: Tensor, steps: Tensor) -> Tensor:
    pairs = zip(states, steps.tolist(), strict=True)
    return torch.stack([state.roll(step, dims=1) for state, step in pairs])


def _create_ring(work: Workload) -> Contender:
    """Each sequence is at another place of its ring, as in a server."""
    cursor = torch.arange(len(work.state), dtype=torch.int32) + work.state.shape[2] + 1
    pool = _lay_out(_rotate(work.state, cursor), is_packed=True)
    run, output = _bind(
        ccv.pooled_causal_conv, work, True, to_numpy(pool), None,
        state_layout="ring", cursor=cursor.numpy(),
    )  # fmt: skip
    ends = cursor + torch.tensor(work.offsets).diff()
    return Contender(run, lambda _: (output, _rotate(pool, -ends)))


def create(work: Workload) -> Field:
    """Those that work in place give the workload's results only on their first run."""
    for group, is_packed in (("ccv own", False), ("ccv packed", True)):
        yield f"{group}: a new state", _create_varlen(work, is_packed, False)
        yield f"{group}: in place", _create_varlen(work, is_packed, True)
    if work.is_decode:
        yield "ccv packed: a shift pool", _create_shift(work)
        yield "ccv packed: a ring pool", _create_ring(work)
