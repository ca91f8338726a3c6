"""The backward passes. What the gradient's kernel lacks is done around it, unfused.

Each takes the call's arguments by name, the names whose gradients are wanted, and the
gradients of the results, with None for zeros. It returns gradients by name.
"""

from collections.abc import Set
from typing import Any

import torch
from torch import Tensor

from ccv._torch import _gradients, _runs, _tap_deltas
from ccv._torch._conversions import match_mesh

Call = dict[str, Any]
Gradients = dict[str, Tensor]

# Those whose gradients the kernel computes.
OPERANDS = ("input", "weight", "bias", "initial_state")

_ops = torch.ops.ccv


def _name_wanted(gradients: tuple[Tensor, ...], wanted: Set[str]) -> Gradients:
    pairs = zip(OPERANDS, gradients, strict=True)
    return {name: gradient for name, gradient in pairs if name in wanted}


def derive_plain(
    call: Call,
    wanted: Set[str],
    output_grad: Tensor | None,
    final_state_grad: Tensor | None,
) -> Gradients:
    if wanted.isdisjoint(OPERANDS):
        return {}
    gradients = _gradients.call_quickly(
        _ops._varlen_causal_conv_grad.default,
        call["input"], call["weight"], call["cumulative_sequence_length"],
        call["bias"], call["initial_state"], output_grad, final_state_grad,
        call["activation"], call["dilation"], call["tokens_per_sequence"],
        *(name in wanted for name in OPERANDS),
    )  # fmt: skip
    return _name_wanted(gradients, wanted)


def widen(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.float()


def _rotate(rows: Tensor, first: int) -> Tensor:
    return torch.cat([rows[first:], rows[:first]])


def _derive_dynamic(
    call: Call, wanted: Set[str], output_grad: Tensor, final_state_grad: Tensor | None
) -> Gradients:
    """The mode is elementwise, but for a delay by one token.

    That is a convolution with [1, 0], whose 0 would make NaN of an infinity. So it only
    moves the states, and a rotation of all rows moves the tokens.
    """
    weight, deltas = call["weight"].flatten(1).float(), call["kernel_delta"].float()
    tap, offset = weight[:, :1], call["delta_offset"]
    delay = {
        "input": call["input"].float(),
        "weight": torch.cat([torch.ones_like(tap), torch.zeros_like(tap)], dim=1),
        "cumulative_sequence_length": call["cumulative_sequence_length"],
        "bias": None,
        "initial_state": widen(call["initial_state"]),
        "tokens_per_sequence": call["tokens_per_sequence"],
    }

    def group(channels: Tensor) -> Tensor:
        return torch.unflatten(channels, -1, (deltas.shape[2], call["group_size"]))

    tokens = delay["input"]
    ones = delay | {"input": torch.ones_like(tokens), "initial_state": None}
    is_first = _ops.varlen_causal_conv.default(**ones)[0] == 0
    zeros = delay | {"input": torch.zeros_like(tokens)}
    old = _ops.varlen_causal_conv.default(**zeros)[0]
    current, previous = group(tokens), group(old.where(is_first, _rotate(tokens, -1)))
    current_tap = group(weight[:, 1]) + deltas[:, offset, :, None]
    previous_tap = group(weight[:, 0]) + deltas[:, offset + 1, :, None]
    grad = group(output_grad.float())
    masked_grad = grad * call["previous_mask"][..., None]

    delayed, last = (masked_grad * previous_tap).flatten(1), widen(final_state_grad)
    gradients = derive_plain(call | delay, wanted & {"initial_state"}, delayed, last)
    if "input" in wanted:
        kept = derive_plain(call | delay, {"input"}, None, last)["input"]
        passed = _rotate(delayed.masked_fill(is_first, 0), 1)
        gradients["input"] = kept + passed + (grad * current_tap).flatten(1)
    tap_grads = torch.stack([grad * current, masked_grad * previous], dim=1)
    if "weight" in wanted:
        taps = tap_grads.sum(0).flatten(1).unbind()[::-1]
        gradients["weight"] = torch.stack(taps, dim=1).view_as(call["weight"])
    if "kernel_delta" in wanted:
        unused = torch.zeros_like(deltas)
        parts = [unused[:, :offset], tap_grads.sum(3), unused[:, offset + 2 :]]
        gradients["kernel_delta"] = torch.cat(parts, dim=1)
    if "previous_mask" in wanted:
        products = grad * previous_tap * previous
        gradients["previous_mask"] = products.sum((1, 2))[:, None]
    return gradients


def derive_varlen(
    call: Call,
    wanted: Set[str],
    output_grad: Tensor | None,
    final_state_grad: Tensor | None,
    state_update_grad: Tensor | None,
) -> Gradients:
    if state_update_grad is not None and call["state_update_capacity"] > 0:
        return {
            name: _gradients.refuse([state_update_grad], call[name], _gradients.CAPTURE)
            for name in wanted - {"residual"}
        }
    input, input_gate = call["input"], call["input_gate"]
    output_gate = call["output_gate"]
    inner = call | dict.fromkeys(("input_gate", "output_gate", "residual"))
    if input_gate is not None:
        inner["input"] = input * input_gate

    gradients: Gradients = {}
    if output_grad is not None:
        gradients["residual"] = output_grad
        if "output_gate" in wanted:
            result = _ops.varlen_causal_conv.default(**inner)[0]
            gradients["output_gate"] = output_grad * result
        if output_gate is not None:
            output_grad = output_grad * output_gate

    inner_wanted = wanted | {"input"} if "input_gate" in wanted else wanted
    derive: _gradients.Derivative = derive_plain
    if output_grad is not None and call["kernel_delta"] is not None:
        derive = _derive_dynamic
    if output_grad is not None and call["tap_delta"] is not None:
        derive = _tap_deltas.derive
    gradients |= derive(inner, inner_wanted, output_grad, final_state_grad)
    if "input_gate" in wanted:
        gradients["input_gate"] = gradients["input"] * input
    if input_gate is not None and "input" in wanted:
        gradients["input"] = gradients["input"] * input_gate
    return gradients


def derive_packed(call: Call, wanted: Set[str], output_grad: Tensor) -> Gradients:
    operands = (call["input"], call["weight"], call["bias"])
    if _gradients.may_be_wanted(*operands, output_grad):
        return _derive_packed_in_steps(call, wanted, output_grad)
    seq_idx = match_mesh({"seq_idx": call["seq_idx"]}, call["input"])["seq_idx"]
    gradients = _ops._packed_causal_conv_grad.default(
        *operands, seq_idx, output_grad, call["activation"], call["dilation"],
        *(name in wanted for name in OPERANDS),
    )  # fmt: skip
    return _name_wanted(gradients, wanted)


def _derive_packed_in_steps(
    call: Call, wanted: Set[str], output_grad: Tensor
) -> Gradients:
    """Autograd can follow these steps, for a second derivative."""
    input, seq_idx = call["input"], call["seq_idx"]
    # DTensor cannot search, and each rank has all of seq_idx.
    local = seq_idx.to_local() if hasattr(seq_idx, "placements") else seq_idx
    can_look, is_padding = _runs.can_look_at(local), local.reshape(-1, 1) < 0
    indices = {
        "cumulative_sequence_length": _runs.find(local, can_look)[0],
        "is_padding": is_padding,
    }
    has_padding = not can_look or bool(is_padding.any())
    indices = match_mesh(indices, input)

    def clear_padding(rows: Tensor) -> Tensor:
        # Padding may hold NaN, and so may a weight, so a product would not do.
        return rows.masked_fill(indices["is_padding"], 0) if has_padding else rows

    plain = call | indices | {"initial_state": None, "tokens_per_sequence": 0}
    plain["input"] = clear_padding(input)
    gradients = derive_plain(plain, wanted, clear_padding(output_grad), None)
    if "input" in gradients:
        gradients["input"] = clear_padding(gradients["input"])
    return gradients


def derive_preserved(call: Call, wanted: Set[str], copy_grad: Tensor) -> Gradients:
    return {"state": copy_grad}
