"""The ops under torch.func: vmap, and the transforms that take gradients."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ccv._torch import _gradients

# A call gets here before each transform sees it.
_KEY = "FuncTorchDynamicLayerFrontMode"


@contextlib.contextmanager
def _undo_on_error(pool: Tensor | None) -> Iterator[None]:
    if pool is None:
        yield
        return
    before = pool.detach().clone()
    try:
        yield
    except ValueError:
        pool.detach().copy_(before)
        raise


def _call_for_each(
    op: Any, pool: int | None, info: Any, dims: tuple[int | None, ...], *arguments: Any
) -> tuple[Any, Any]:
    """The rule for vmap."""
    if pool is not None and dims[pool] is None:
        raise ValueError("state_pool: under vmap, expected a pool for each element")

    def call(element: int) -> Any:
        pairs = zip(arguments, dims, strict=True)
        return op(*(a if dim is None else a.select(dim, element) for a, dim in pairs))

    with _undo_on_error(None if pool is None else arguments[pool]):
        results = [call(element) for element in range(info.batch_size)]
    if not op._schema.returns:
        return None, None
    if not results:
        raise ValueError("vmap: expected a batch that is not empty")
    if isinstance(results[0], Tensor):
        return torch.stack(results), 0
    return tuple(map(torch.stack, zip(*results, strict=True))), 0


class _Transformed(torch.autograd.Function):
    """torch.func takes only this form of Function, which costs more to call."""

    @staticmethod
    def forward(op: Any, _: _gradients.Derivative, *arguments: Any) -> Any:
        return op(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        op, derive, *arguments = inputs
        _gradients.save_arguments(ctx, op, derive, arguments, output)

    backward = staticmethod(_gradients.differentiate)

    @staticmethod
    def vmap(info: Any, dims: tuple[int | None, ...], *inputs: Any) -> Any:
        op, _, *arguments = inputs
        return _call_for_each(op, None, info, dims[2:], *arguments)


def register(
    library: torch.library.Library,
    op: Any,
    pool: int | None,
    derivative: _gradients.Derivative | None,
) -> None:
    """`pool` is the position of what `op` writes."""
    rule = functools.partial(_call_for_each, op, pool)
    torch.library.register_vmap(op, rule, lib=library)
    if derivative is None:
        return
    transform = torch.library.get_kernel(op, _KEY)

    def call(keys: Any, *arguments: Any) -> Any:
        # By the time of the op's kernel for autograd, it is too late for a Function.
        wrapped = (
            value
            for value in arguments
            if isinstance(value, Tensor) and torch.func.debug_unwrap(value) is not value
        )
        if _gradients.are_wanted(*wrapped):
            return _Transformed.apply(op, derivative, *arguments)
        return transform.call_boxed(keys, *arguments)

    library.impl(op, call, _KEY, with_keyset=True)
