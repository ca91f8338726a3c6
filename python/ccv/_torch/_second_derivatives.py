"""The backward pass of the gradient's op, in terms of the convolution and itself.

With s the sums and h = output_grad * activation'(s), the gradients are linear in h.
So their product with any tangents u of the operands is

    <h, the change of s along u> + <final_state_grad, the change of the state along u>

and that is what is differentiated here, in f32.
"""

from collections.abc import Set

import torch
from torch import Tensor

from ccv._torch._derivatives import OPERANDS, Call, Gradients, derive_plain, widen


def _convolve(call: Call) -> tuple[Tensor, Tensor]:
    """Returns the sums, and the final state."""
    names = (*OPERANDS, "cumulative_sequence_length", "dilation", "tokens_per_sequence")
    arguments = {name: call[name] for name in names}
    sums, final_state, _ = torch.ops.ccv.varlen_causal_conv.default(**arguments)
    return sums, final_state


def derive_gradient(call: Call, wanted: Set[str], *given: Tensor | None) -> Gradients:
    operands = {name: widen(call[name]) for name in OPERANDS}
    linear: Call = call | operands | {"activation": "none"}
    tangents = {
        name: widen(tangent) if call[f"wants_{name}"] else None
        for name, tangent in zip(OPERANDS, given, strict=True)
    }
    for name in ("input", "weight"):
        if tangents[name] is None:
            tangents[name] = torch.zeros_like(linear[name])
    along_samples = linear | tangents | {"weight": linear["weight"], "bias": None}
    along_weights = linear | {name: tangents[name] for name in ("weight", "bias")}
    change, state_change = _convolve(along_samples)
    gradients = {"final_state_grad": state_change}
    if call["output_grad"] is None:
        return gradients

    change = change + _convolve(along_weights)[0]
    grad, parts = call["output_grad"].float(), []
    slope: Tensor | float = 1.0
    if call["activation"] != "none":
        sums = _convolve(linear)[0]
        sigmoid = sums.sigmoid()
        slope = sigmoid * (1 + sums * (1 - sigmoid))
        curvature = sigmoid * (1 - sigmoid) * (2 + sums * (1 - 2 * sigmoid))
        parts.append(derive_plain(linear, wanted, grad * curvature * change, None))
    gradients["output_grad"] = slope * change
    parts += [
        derive_plain(along_samples, wanted & {"weight"}, grad * slope, None),
        derive_plain(along_weights, wanted - {"weight", "bias"}, grad * slope, None),
    ]
    for part in parts:
        for name, gradient in part.items():
            gradients[name] = gradients.get(name, 0) + gradient
    return gradients
