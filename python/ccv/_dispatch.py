"""The public calls, in terms of the custom ops of ccv.torch."""

from typing import Any

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor

from ccv import _sharding
from ccv import torch as ops


def _as_tensor(values: Any, like: Tensor, dtype: torch.dtype = torch.int32) -> Any:
    if values is None or isinstance(values, Tensor):
        return values
    # The op checks the range of an int64, where a conversion here could wrap.
    if like.device.type == "cpu" and dtype == torch.int32:
        dtype = torch.int64
    tensor = torch.tensor(values, device=like.device)
    if tensor.is_floating_point() and tensor.numel() > 0:
        raise TypeError("expected a list of integers or of bools, found floats")
    return tensor.to(dtype)


def _deliver(result: Tensor, destination: Tensor | None) -> Tensor:
    return result if destination is None else destination.copy_(result)


def _check_destination(
    name: str, destination: Any, like: Tensor, shape: tuple[int, ...]
) -> None:
    if destination is None:
        return
    if not isinstance(destination, Tensor) or destination.dtype != like.dtype:
        raise TypeError(f"C7: {name}: expected a tensor of {like.dtype}")
    if destination.shape != shape:
        raise ValueError(
            f"C11: {name}: expected shape {list(shape)}, "
            f"found {list(destination.shape)}"
        )


def _check_results(
    input: Tensor, sequences: int, capacity: int, out: Any, state_update: Any
) -> None:
    _check_destination("out", out, input, input.shape)
    captured = (sequences, capacity, *input.shape[1:])
    _check_destination("state_update", state_update, input, captured)


def _refuse_gradient(*sources: Tensor) -> None:
    """Autograd could not follow these into a pool, and would leave them out."""
    if torch.is_grad_enabled() and any(source.requires_grad for source in sources):
        raise RuntimeError(ops.NO_GRADIENT)


def varlen_causal_conv(*arguments: Any) -> tuple[Tensor, ...]:
    input, weight, offsets, bias, state, counts, *rest = arguments
    activation, dilation, capacity, length, out, final_state, state_update = rest
    offsets, counts = _as_tensor(offsets, input), _as_tensor(counts, input)
    sequences = ops.count_sequences(input, offsets, length)
    _check_results(input, sequences, capacity, out, state_update)
    _check_destination("final_state", final_state, input, state.shape)

    operands = [input, weight, offsets, bias, state, counts]
    if isinstance(input, DTensor):
        operands = _sharding.replicate_plain_tensors(operands, input)
    results = ops.varlen_causal_conv(*operands, activation, dilation, capacity, length)
    return (
        _deliver(results[0], out),
        _deliver(results[1], final_state),
        _deliver(results[2], state_update),
    )


def pooled_causal_conv(*arguments: Any) -> tuple[Tensor, ...]:
    input, weight, offsets, bias, pool, slots, counts, flags, writes, *rest = arguments
    activation, dilation, capacity, length, out, state_update = rest
    _refuse_gradient(input, pool)
    offsets = _as_tensor(offsets, input)
    sequences = ops.count_sequences(input, offsets, length)
    _check_results(input, sequences, capacity, out, state_update)

    operands = [
        input, weight, offsets, bias, pool, _as_tensor(slots, input),
        _as_tensor(counts, input), _as_tensor(flags, input, torch.bool),
        _as_tensor(writes, input),
    ]  # fmt: skip
    if isinstance(pool, DTensor):
        operands = _sharding.replicate_plain_tensors(operands, pool)
    results = ops.pooled_causal_conv(*operands, activation, dilation, capacity, length)
    return _deliver(results[0], out), _deliver(results[1], state_update)


def commit_state(*arguments: Any) -> None:
    pool, slots, state_update, accepted, flags = arguments
    _refuse_gradient(state_update, pool)
    operands = [
        pool, _as_tensor(slots, pool), state_update, _as_tensor(accepted, pool),
        _as_tensor(flags, pool, torch.bool),
    ]  # fmt: skip
    if isinstance(pool, DTensor):
        operands = _sharding.replicate_plain_tensors(operands, pool)
    ops.commit_state(*operands)
