"""B and P, from the operands of a call."""

from torch import Tensor


def count_sequences(input: Tensor, offsets: Tensor | None, length: int) -> int:
    if offsets is not None:
        return offsets.numel() - 1
    if input.dim() == 3:
        return input.shape[0]
    # torch._check_value would import SymPy, which takes a second.
    if length <= 0:
        raise ValueError("C3: expected offsets or a length")
    return input.shape[0] // length


def measure_history(weight: Tensor, dilation: int) -> int:
    return max((weight.shape[-1] - 1) * dilation, 0)
