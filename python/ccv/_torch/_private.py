"""PyTorch's private names, each with what stands in if a later version drops it."""

import pkgutil
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _find(name: str, substitute: Any = None) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (AttributeError, ImportError):
        return substitute


# Without it, a compiled step copies its pool.
FunctionalTensorMode = _find("torch._subclasses.functional_tensor:FunctionalTensorMode")
# Without it, torch.func.functionalize refuses a pool by itself.
is_functional: Callable[[Tensor], bool] = _find(
    "torch:_is_functional_tensor", lambda _: False
)
_get_tracing_context = _find("torch._guards:TracingContext.try_get")
_below_autograd = _find("torch._C:_AutoDispatchBelowAutograd")
_get_creation_meta = _find("torch._C._autograd:_get_creation_meta")


def is_traced() -> bool:
    """Whether a compiler is at work. In PyTorch 2.11, it does not always say so."""
    if _get_tracing_context is None:
        return torch.compiler.is_compiling()
    return _get_tracing_context() is not None


def call_below_autograd(op: Any, *arguments: Any) -> Any:
    if _below_autograd is not None:
        with _below_autograd():
            return op(*arguments)
    with torch.inference_mode():
        results = op(*arguments)
    if isinstance(results, Tensor):
        return results.clone()
    return results and tuple(result.clone() for result in results)


def is_protected_view(tensor: Tensor) -> bool:
    """Autograd records no write to such a view, as those of `for row in rows` are."""
    if tensor._base is None or _get_creation_meta is None:
        return False
    return bool(_get_creation_meta(tensor).name != "DEFAULT")


def _count_transforms(value: object) -> int:
    """Returns how many of torch.func's transforms have wrapped `value`."""
    count = 0
    while isinstance(value, Tensor):
        inner = torch.func.debug_unwrap(value, recurse=False)
        if inner is value:
            break
        value, count = inner, count + 1
    return count


# The deepest transform that has wrapped a tensor.
get_level: Callable[[Tensor], int] = _find(
    "torch._C._functorch:maybe_get_level", _count_transforms
)
_are_transforms_active = _find("torch._C:_are_functorch_transforms_active")


def is_transformed(*operands: object) -> bool:
    """Whether torch.func has a hand in a call on these."""
    if _are_transforms_active is None:
        return not torch.compiler.is_compiling() and any(
            map(_count_transforms, operands)
        )
    return bool(_are_transforms_active())


def is_exporting() -> bool:
    """PyTorch 2.11 says yes under torch.compile too, but its flag knows better."""
    flag: bool = getattr(torch.compiler, "_is_exporting_flag", True)
    return torch.compiler.is_exporting() and flag
