"""Importing this registers torch.ops.ccv, with its rules for DTensors and FLOPs.

ccv's three functions call these ops by themselves, unless all their tensors are
plain ones outside every transform.
"""

import torch

from ccv._torch import _custom_ops, _flops  # noqa: F401

__all__: list[str] = []

if torch.distributed.is_available():
    from ccv._torch import _sharding  # noqa: F401
