"""The backward pass of a call with `tap_delta`, in PyTorch's own ops and in f32.

All samples are rows of one table: first the states', and then the tokens. A tap reads
one row for each token, and its gradient goes back to that row.
"""

from collections.abc import Set
from typing import Any

import torch
from torch import Tensor

from ccv._torch._conversions import match_mesh
from ccv._torch._sizes import count_sequences, measure_history


class _Samples:
    def __init__(self, call: dict[str, Any]) -> None:
        input, state = call["input"], call["initial_state"]
        tokens, offsets = input.flatten(0, -2), call["cumulative_sequence_length"]
        sequences = count_sequences(input, offsets, call["tokens_per_sequence"])
        self.history = measure_history(call["weight"], call["dilation"])
        self.has_state = state is not None
        # Without a state, all sequences share one row of zeros.
        old = state.mT.flatten(0, 1) if self.has_state else tokens[:0].sum(0, True)
        self.table = torch.cat([old.float(), tokens.float()])
        self.first_token = old.shape[0]

        if offsets is None:
            length = tokens.shape[0] // sequences
            offsets = torch.arange(sequences + 1, device=input.device) * length
        # DTensor cannot search, and each rank has all of the offsets.
        local = offsets.to_local() if hasattr(offsets, "placements") else offsets
        self._offsets = local.long()
        self._rows = torch.arange(tokens.shape[0], device=input.device)
        self._owners = torch.searchsorted(self._offsets[1:-1], self._rows, right=True)

    def _locate(self, sequences: Tensor, rows: Tensor) -> Tensor:
        """A row before the start of its sequence stands for a sample of the state."""
        tokens = rows - self._offsets[sequences]
        old = (sequences + 1) * self.history + tokens if self.has_state else 0
        places = torch.where(tokens < 0, old, self.first_token + rows)
        # A GPU reports broken offsets by itself, and an index must not stop it first.
        places = places.flatten().clamp(0, self.table.shape[0] - 1)
        located: Tensor = match_mesh({"places": places}, self.table)["places"]
        return located

    def locate_tap(self, lag: int) -> Tensor:
        return self._locate(self._owners, self._rows - lag)

    def locate_final_state(self) -> Tensor:
        ends = self._offsets[1:, None]
        sequences = torch.arange(ends.shape[0], device=ends.device)[:, None]
        lags = torch.arange(self.history, 0, -1, device=ends.device)
        return self._locate(sequences, ends - lags)


def _derive_sums(call: dict[str, Any], output_grad: Tensor) -> Tensor:
    if call["activation"] == "none":
        return output_grad.float()
    names = ("input", "weight", "bias", "initial_state", "tap_delta")
    linear = call | {
        name: call[name].float() for name in names if call[name] is not None
    }
    sums = torch.ops.ccv.varlen_causal_conv.default(**linear | {"activation": "none"})[
        0
    ]
    # From here on the slope is 1, and an infinity would make NaN of it.
    sums = sums.clamp(max=20)
    sigmoid = sums.sigmoid()
    grad: Tensor = output_grad * sigmoid * (1 + sums * (1 - sigmoid))
    return grad


def derive(
    call: dict[str, Any],
    wanted: Set[str],
    output_grad: Tensor,
    final_state_grad: Tensor | None,
) -> dict[str, Tensor]:
    samples, deltas = _Samples(call), call["tap_delta"].float()
    weight, taps = call["weight"].flatten(1).float(), call["weight"].shape[-1]

    def group(channels: Tensor) -> Tensor:
        return torch.unflatten(channels, -1, (deltas.shape[1], call["group_size"]))

    grad = group(_derive_sums(call, output_grad).flatten(0, -2))
    table_grad, weight_grads, delta_grads = torch.zeros_like(samples.table), [], []
    for tap in range(taps):
        places = samples.locate_tap((taps - 1 - tap) * call["dilation"])
        if not wanted.isdisjoint(("weight", "tap_delta")):
            products = grad * group(samples.table.index_select(0, places))
            weight_grads.append(products.sum(0).flatten())
            delta_grads.append(products.sum(2))
        if not wanted.isdisjoint(("input", "initial_state")):
            passed = grad * (group(weight[:, tap]) + deltas[:, :, tap, None])
            table_grad = table_grad.index_add(0, places, passed.flatten(1))
    if final_state_grad is not None:
        passed = final_state_grad.float().mT.flatten(0, 1)
        table_grad = table_grad.index_add(0, samples.locate_final_state(), passed)

    gradients = {"input": table_grad[samples.first_token :].view_as(call["input"])}
    if "initial_state" in wanted:
        state = call["initial_state"].mT
        gradients["initial_state"] = table_grad[: samples.first_token].view_as(state).mT
    if "bias" in wanted:
        gradients["bias"] = grad.sum(0).flatten()
    if weight_grads:
        gradients["weight"] = torch.stack(weight_grads, dim=1).view_as(call["weight"])
        gradients["tap_delta"] = torch.stack(delta_grads, dim=2)
    return gradients
