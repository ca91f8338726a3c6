"""Checks on a tensor that a result is copied to.

Through the dispatcher, that copy comes after the op has written its pool. So whatever
would refuse it must be found before.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ccv._torch import _gradients, _private


def check_like(name: str, to: Any, like: Tensor, shape: tuple[int, ...]) -> None:
    is_alike = hasattr(to, "placements") == hasattr(like, "placements")
    if not isinstance(to, Tensor) or not is_alike or to.dtype != like.dtype:
        raise TypeError(
            f"C7: {name}: expected a tensor of {like.dtype}, like the input"
        )
    if to.shape != shape:
        raise ValueError(
            f"C11: {name}: expected shape {list(shape)}, found {list(to.shape)}"
        )


def _is_kept_by_autograd(to: Tensor, operands: Sequence[Any]) -> bool:
    base = to._base
    if base is None:
        return to.requires_grad and to.is_leaf
    if _private.is_protected_view(to):
        return _gradients.are_wanted(to, *operands)
    return to.requires_grad and (base.is_leaf or to.is_leaf)


def check_writable(name: str, to: Tensor, operands: Sequence[Any]) -> None:
    """Raises if `to` cannot take a result of these operands."""
    # A compiler raises as it traces, which is before anything runs.
    if torch.compiler.is_compiling():
        return
    if 0 in to.stride() and any(
        stride == 0 and size > 1
        for size, stride in zip(to.shape, to.stride(), strict=True)
    ):
        raise ValueError(f"memory: {name}: is overwritten, but has a stride of 0")
    if to.is_inference() and not torch.is_inference_mode_enabled():
        raise RuntimeError(f"{name}: only inference mode may write an inference tensor")
    if torch.is_grad_enabled() and _is_kept_by_autograd(to, operands):
        raise RuntimeError(
            f"{name}: autograd does not let this leaf or view be overwritten, so call "
            "it under torch.no_grad()"
        )
    if _private.is_transformed(*operands) and any(
        isinstance(operand, Tensor)
        and _private.get_level(operand) > _private.get_level(to)
        for operand in operands
    ):
        raise ValueError(
            f"{name}: expected it inside the operands' torch.func transform"
        )
