"""Importing this mends how torch.compile passes a view to an op that writes it.

The compiler hands such an op the base and a recipe for the view. PyTorch 2.11 to
2.16 get the recipe wrong in several ways, and the op then updates another slot. One of
them is https://github.com/pytorch/pytorch/issues/198068.
"""

import dataclasses
from typing import Any

import torch
from torch import Tensor
from torch._higher_order_ops import auto_functionalize
from torch._inductor import codecache, lowering
from torch._inductor.graph import GraphLowering
from torch._inductor.virtualized import V
from torch.fx.experimental.symbolic_shapes import statically_known_true

_STORAGE_OFFSET = torch.ops.aten.sym_storage_offset.default
_AS_STRIDED = torch.ops.aten.as_strided.default
_lower_as_strided = lowering.lowerings[_AS_STRIDED]
_describe_for_cache = codecache.extract_tensor_metadata_for_cache_key
_try_use_slice: Any = auto_functionalize.try_use_slice


def is_compiling() -> bool:
    """Whether the graph that is being traced is for Inductor."""
    return isinstance(V.fake_mode, torch._subclasses.FakeTensorMode)


def _to_expression(value: Any) -> Any:
    return value.node.expr if isinstance(value, torch.SymInt) else value


def _lower_storage_offset(tensor: object) -> Any:
    """Without this, Inductor asks a copy of the view, whose offset is 0."""
    return _to_expression(V.graph.current_node.meta["val"])


def _lower_as_strided_of_input(
    base: object, size: Any, stride: Any, storage_offset: Any = None
) -> Any:
    """The original counts from a graph's input, and not from its storage."""
    node: Any = V.graph.current_node
    is_of_input = node.target is _AS_STRIDED and node.args[0].op == "placeholder"
    if is_of_input and storage_offset is not None:
        storage_offset -= _to_expression(node.args[0].meta["val"].storage_offset())
    return _lower_as_strided(base, size, stride, storage_offset)


def _try_use_slice_from_zero(base: Tensor, view: Tensor) -> Any:
    """The original counts from the start of the storage, and not of the base."""
    if statically_known_true(base.storage_offset() == 0):
        return _try_use_slice(base, view)
    return None


def _describe_with_offset(t: Tensor) -> Any:
    """One recipe is another view for an input that starts elsewhere."""
    return dataclasses.replace(
        _describe_for_cache(t), storage_offset=t.storage_offset()
    )


if _STORAGE_OFFSET not in lowering.lowerings or _STORAGE_OFFSET in lowering.fallbacks:
    lowering.register_lowering(_STORAGE_OFFSET, type_promotion_kind=None)(
        _lower_storage_offset
    )
auto_functionalize.try_use_slice = _try_use_slice_from_zero
codecache.extract_tensor_metadata_for_cache_key = _describe_with_offset
# Later versions keep these offsets, and subtract them by themselves.
if "graph_input_storage_offsets" not in GraphLowering.__init__.__code__.co_names:
    lowering.lowerings[_AS_STRIDED] = _lower_as_strided_of_input
