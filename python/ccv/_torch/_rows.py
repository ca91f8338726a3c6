"""The kernels for a [B, C, L] batch whose tokens are adjacent in memory.

It has no [N, C] view. But each row has one, and rows that follow each other are one
sequence with all their channels.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ccv import _native
from ccv._torch import _backward

_FORWARD = _native.Op(
    "varlen_causal_conv",
    [
        "input", "weight", "bias", "initial_state", "activation", "dilation",
        "tokens_per_sequence", "out", "final_state",
    ],
)  # fmt: skip

# A call costs more than a copy of a row with fewer elements.
_MIN_ROW_SIZE = 1 << 14


class _Rows(NamedTuple):
    """Those that one call takes."""

    first: int
    number: int

    def view_tokens(self, batch: Tensor | None) -> Tensor | None:
        if batch is None:
            return None
        (_, channels, length), (row, channel, token) = batch.shape, batch.stride()
        shape, offset = (length, self.number * channels), batch.storage_offset()
        return batch.as_strided(shape, (token, channel), offset + self.first * row)

    def view_states(self, states: Tensor | None) -> Tensor | None:
        if states is None:
            return None
        (_, channels, history), strides = states.shape, states.stride()
        shape, offset = (1, self.number * channels, history), states.storage_offset()
        return states.as_strided(shape, strides, offset + self.first * strides[0])

    def view_sums(self, sums: Tensor | None) -> Tensor | None:
        if sums is None:
            return None
        return sums[self.first : self.first + self.number].flatten(0, 1)

    def repeat(self, coefficients: Tensor | None) -> Tensor | None:
        if coefficients is None or self.number == 1:
            return coefficients
        return torch.cat([coefficients] * self.number)


def _rows_follow(batch: Tensor | None) -> bool:
    return batch is None or batch.stride(0) == batch.shape[1] * batch.stride(1)


def _join_if_small(batch: Any) -> Any:
    if _rows_follow(batch) or batch.shape[1] * batch.shape[2] >= _MIN_ROW_SIZE:
        return batch
    return batch.contiguous()


def _split(
    weight: Tensor, bias: Tensor | None, x: Tensor, *others: Tensor | None
) -> list[_Rows]:
    rows, channels, _ = x.shape
    follow = all(map(_rows_follow, (x, *others)))
    # If these are refused, the error should have the caller's own shapes.
    fit = weight.shape[0] == channels and (bias is None or bias.shape == (channels,))
    return [_Rows(0, rows)] if follow and fit else [_Rows(i, 1) for i in range(rows)]


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    initial_state: Tensor | None,
    activation: str,
    dilation: int,
    results: tuple[Tensor, Tensor],
) -> None:
    """Writes the output, and the final states."""
    output, final_state = results
    x, initial_state = _join_if_small(x), _join_if_small(initial_state)
    for rows in _split(weight, bias, x, initial_state, *results):
        arguments = (
            rows.view_tokens(x), rows.repeat(weight), rows.repeat(bias),
            rows.view_states(initial_state), activation, dilation, x.shape[2],
            rows.view_tokens(output), rows.view_states(final_state),
        )  # fmt: skip
        _FORWARD.call_directly(arguments)


def _add_up(sums: Tensor) -> Tensor:
    """The order of Tensor.sum could depend on the threads."""
    count = sums.shape[0]
    while count > 1:
        kept = (count + 1) // 2
        sums[: count - kept].add_(sums[kept:count])
        count = kept
    return sums[0]


def differentiate(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    initial_state: Tensor | None,
    output_grad: Tensor | None,
    final_state_grad: Tensor | None,
    activation: str,
    dilation: int,
    gradients: Sequence[Tensor | None],
) -> None:
    """Writes the gradients of the first four, but for those that are None."""
    x_grad, *totals, state_grad = gradients
    x, initial_state, output_grad, final_state_grad = map(
        _join_if_small, (x, initial_state, output_grad, final_state_grad)
    )
    # Each row's sums stay in f32, so that those of the batch are rounded once.
    if x.shape[0] > 1 and weight.dtype == x.dtype:
        weight, bias = weight.float(), None if bias is None else bias.float()
    sums = [
        None if t is None else weight.new_empty((x.shape[0], *t.shape)) for t in totals
    ]
    batches = (x, initial_state, output_grad, final_state_grad, x_grad, state_grad)
    for rows in _split(weight, bias, *batches):
        arguments = (
            rows.view_tokens(x), rows.repeat(weight), None, rows.repeat(bias),
            rows.view_states(initial_state), rows.view_tokens(output_grad),
            rows.view_states(final_state_grad), activation, dilation, x.shape[2],
            rows.view_tokens(x_grad), *map(rows.view_sums, sums),
            rows.view_states(state_grad),
        )  # fmt: skip
        _backward.launch(arguments)
    for total, parts in zip(totals, sums, strict=True):
        if total is not None and parts is not None:
            total.copy_(_add_up(parts))
