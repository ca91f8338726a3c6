"""Has Hugging Face models run their causal convolutions on ccv."""

import functools
import importlib.abc
import importlib.machinery
import re
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ccv import _dense, compat

__all__ = ["disable", "enable"]

Function = Callable[..., Tensor]

_MODELING_FILE = re.compile(r"transformers\.models\.\w+\.modeling_\w+")
_DTYPES = (torch.float32, torch.float16, torch.bfloat16)

# The functions that were replaced, with their modules and names.
_originals: list[tuple[ModuleType, str, Function]] = []


def _is_supported(x: Tensor, activation: object, *others: Tensor | None) -> bool:
    tensors = [x, *(tensor for tensor in others if tensor is not None)]
    is_training = torch.is_grad_enabled() and any(t.requires_grad for t in tensors)
    return (
        not is_training
        and activation in (None, "silu", "swish")
        and (x.is_cpu or (x.is_cuda and torch.version.hip is None))
        and all(tensor.dtype in _DTYPES for tensor in tensors)
        # An exported graph has to run where there is no ccv.
        and not torch.compiler.is_exporting()
    )


def _prefill(
    hidden_states: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    dilation: int = 1,
    seq_idx: Tensor | None = None,
    **stray: Any,
) -> Tensor | None:
    if not _is_supported(hidden_states, activation, weight, bias):
        return None
    conv = _dense.Convolution(
        hidden_states, weight, bias, activation or "none", dilation
    )
    if seq_idx is not None:
        return conv.run_packed(seq_idx)
    # The model's own code knows whether it can do without seq_idx.
    return conv.run()[0] if stray.get("cu_seqlens") is None else None


def _decode(
    hidden_states: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
    **stray: Any,
) -> Tensor | None:
    if conv_state.dtype != hidden_states.dtype or not _is_supported(
        hidden_states, activation, conv_state, weight, bias
    ):
        return None
    return compat.causal_conv1d_update(
        hidden_states, conv_state, weight, bias, activation,
        stray.get("cache_seqlens"), stray.get("conv_state_indices"),
    )  # fmt: skip


def _wrap(original: Function, ours: Callable[..., Tensor | None]) -> Function:
    # The model's function may be a Module, whose attributes are not ours to copy.
    @functools.wraps(original, updated=())
    def convolve(*args: Any, **kwargs: Any) -> Tensor:
        output = ours(*args, **kwargs)
        return original(*args, **kwargs) if output is None else output

    return convolve


def _patch(module: ModuleType) -> None:
    for name, ours in (
        ("causal_conv1d_fn", _prefill),
        ("causal_conv1d_update", _decode),
    ):
        original = vars(module).get(name)
        if callable(original):
            _originals.append((module, name, original))
            setattr(module, name, _wrap(original, ours))


class _PatchingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if _finder in sys.meta_path:
            _patch(module)


class _Finder(importlib.abc.MetaPathFinder):
    """Patches the modeling files that are imported later."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if not _MODELING_FILE.fullmatch(name):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is importlib.machinery.SourceFileLoader:
            spec.loader = _PatchingLoader(name, spec.loader.path)
        return spec


_finder = _Finder()


def enable() -> None:
    """Applies to models that are imported already, and to those imported later.

    Training, and whatever else ccv cannot do, still runs the model's own code.
    """
    if _finder in sys.meta_path:
        return
    sys.meta_path.insert(0, _finder)
    for name, module in list(sys.modules.items()):
        if _MODELING_FILE.fullmatch(name):
            _patch(module)


def disable() -> None:
    """Gives every model its own code back."""
    if _finder in sys.meta_path:
        sys.meta_path.remove(_finder)
    while _originals:
        setattr(*_originals.pop())
