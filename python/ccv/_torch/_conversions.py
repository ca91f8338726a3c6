"""Brings what other libraries' callers pass to the types that ccv takes."""

from typing import Any

import torch
from torch import Tensor

_INT32_MAX = 2**31 - 1


def match_types(
    x: Tensor, weight: Tensor, bias: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """ccv takes coefficients of the data's type, or else f32 ones."""
    dtypes = {weight.dtype, weight.dtype if bias is None else bias.dtype}
    if dtypes != {x.dtype} and dtypes <= {torch.half, torch.bfloat16, torch.float}:
        return weight.float(), None if bias is None else bias.float()
    return weight, bias


def to_int32(name: str, indices: Tensor) -> Tensor:
    """A GPU takes no others. What does not fit stays out of range, and never wraps."""
    dtype = indices.dtype
    if dtype == torch.int32:
        return indices
    if dtype.is_floating_point or dtype.is_complex or dtype == torch.bool:
        raise TypeError(f"{name}: expected integers, found {dtype}")
    return indices.long().clamp(-_INT32_MAX, _INT32_MAX).int()


def match_mesh(named: dict[str, Any], like: Any) -> dict[str, Any]:
    """Makes DTensors of the plain indices, if `like` is one."""
    # To import DTensor takes seconds.
    if hasattr(like, "placements"):
        from ccv._torch import _sharding

        return _sharding.replicate_plain_tensors(named, like)
    return named
