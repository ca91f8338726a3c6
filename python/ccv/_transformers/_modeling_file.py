"""Puts ccv into one of transformers' modeling files, and takes it out again."""

import functools
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ccv import _log  # noqa: F401
from ccv._torch import _flops  # noqa: F401
from ccv._transformers import (  # noqa: F401
    _dynamic_taps,
    _gated_block,
    _model_functions,
)

Function = Callable[..., Tensor]
# Takes the function that it replaces, and then that one's arguments.
Hook = Function

_NAMES = ("causal_conv1d_fn", "causal_conv1d_update", "causal_conv1d_forward")
_DYNAMIC_NAMES = ("dynamic_causal_conv1d_fn", "dynamic_causal_conv1d_update")
# In these, only the convolution carries a state from token to token.
_MODELS_THAT_PACK = ("lfm2", "lfm2_moe", "lfm3")


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _log_reason(name: str, reason: str) -> None:
    """A compiler calls this as it traces, and leaves it out of the graph."""
    _log.warn_once(f"ccv leaves a call of {name} to transformers: {reason}")


def _try_first(name: str, ours: Callable[..., Tensor | str]) -> Hook:
    def convolve(stock: Function, /, *args: Any, **kwargs: Any) -> Tensor:
        result = ours(*args, **kwargs)
        if not isinstance(result, str):
            return result
        _log_reason(name, result)
        return stock(*args, **kwargs)

    return convolve


def _get_own(owner: object, name: str) -> Any:
    """A user who has saved and restored it may have left a wrapper that is undone."""
    value = vars(owner).get(name)
    while getattr(value, "__globals__", None) is globals():
        setattr(owner, name, value := value.__wrapped__)  # type: ignore[union-attr]
    return value


def _is_stock(function: Any) -> bool:
    if isinstance(function, torch.nn.Module):
        home = type(function).__module__
    else:
        home = getattr(function, "__globals__", {}).get("__name__", "")
    return home.partition(".")[0] in ("kernels", "transformers")


class Patch:
    """The changes to one file.

    With the `kernels` package, each function is a seam: a Module that runs the kernel
    that its layer was given, or else a default. ccv then becomes that default.
    """

    def __init__(self, module: ModuleType) -> None:
        self._module = module
        # The owner and the name of each attribute that was set, before and after.
        self._changes: list[tuple[object, str, object, object]] = []
        found = {
            name: _get_own(module, name) for name in _NAMES if name in vars(module)
        }
        self._has_seams = any(isinstance(f, torch.nn.Module) for f in found.values())
        self._is_all_stock = all(map(_is_stock, found.values()))

        # Without the third function, nothing tells whether there is a cache.
        sees_cache = self._is_all_stock and len(found) == len(_NAMES)
        packs = sees_cache and module.__name__.split(".")[2] in _MODELS_THAT_PACK
        prefill = _model_functions.prefill_packed if packs else _model_functions.prefill
        hooks = (
            _try_first(_NAMES[0], prefill),
            _try_first(_NAMES[1], _model_functions.update),
            _model_functions.run_layer,
        )
        for name, hook in zip(_NAMES, hooks, strict=True):
            if name in found:
                self._replace_function(name, found[name], hook)
        for name in _DYNAMIC_NAMES:
            if name in vars(module):
                hook = _try_first(name, _dynamic_taps.convolve)
                self._replace_function(name, _get_own(module, name), hook)
        self._functions = [(name, vars(module)[name]) for name in found]
        for name, value in list(vars(module).items()) if found else []:
            is_own = isinstance(value, type) and value.__module__ == module.__name__
            if is_own and name.endswith("ShortConv"):
                self._replace_block(value)

    def undo(self) -> None:
        while self._changes:
            owner, name, before, after = self._changes.pop()
            if vars(owner)[name] is after:
                setattr(owner, name, before)

    def _set(self, owner: object, name: str, value: object) -> None:
        self._changes.append((owner, name, vars(owner)[name], value))
        setattr(owner, name, value)

    def _wrap(self, stock: Function, hook: Hook) -> Function:
        @functools.wraps(stock, updated=())
        def run(*args: Any, **kwargs: Any) -> Tensor:
            # A host may keep this after it has been undone.
            if not self._changes:
                return stock(*args, **kwargs)
            return hook(stock, *args, **kwargs)

        return run

    def _replace_function(self, name: str, function: Any, hook: Hook) -> None:
        path = f"{self._module.__name__}.{name}"
        if not _is_stock(function):
            _log.warn_once(f"ccv leaves {path} alone, since it has been replaced")
            return
        if isinstance(function, torch.nn.Module):
            self._replace_default(name, type(function), hook)
        else:
            self._set(self._module, name, self._wrap(function, hook))
        _log.note(f"ccv has replaced {path}")

    def _replace_default(self, name: str, seam: type[Any], hook: Hook) -> None:
        # No layer has been given this instance, so it always runs the old default.
        forward, spare = seam.forward, seam()
        signature = inspect.signature(spare.forward)

        def stock(*args: Any, **kwargs: Any) -> Tensor:
            output: Tensor = forward(spare, *args, **kwargs)
            return output

        ours: Any = self._wrap(stock, hook)
        # kernelize holds a user's kernel to this.
        ours.__signature__ = signature
        make_seam = sys.modules["kernels"].use_kernel_forward_from_hub(name)
        self._set(seam, "forward", type(make_seam(ours)).forward)

    def _replace_block(self, block: type[Any]) -> None:
        path = f"{self._module.__name__}.{block.__name__}"
        forward = _get_own(block, "forward")
        if _gated_block.is_known(block):
            self._set(block, "forward", self._wrap(forward, self._run_block))
            _log.note(f"ccv fuses the gates of {path}")
        else:
            _log.note(f"ccv does not know the code of {path}, so fuses no gates")

    def _may_fuse(self, block: torch.nn.Module) -> bool:
        """A fused block calls none of the functions, so all must be ccv's."""
        return (
            self._is_all_stock
            and all(getattr(self._module, name) is f for name, f in self._functions)
            and not (self._has_seams and _may_have_kernel(block))
        )

    def _run_block(
        self, stock: Function, block: Any, /, *args: Any, **kwargs: Any
    ) -> Tensor:
        if self._may_fuse(block):
            mask = self._module.apply_mask_to_padding_states
            output = _gated_block.forward(mask, block, *args, **kwargs)
            if output is not None:
                return output
        return stock(block, *args, **kwargs)


def _may_have_kernel(layer: torch.nn.Module) -> bool:
    """Whether a user has chosen one for it, which an older package cannot say."""
    find = getattr(sys.modules["kernels"], "get_kernelized_layers", None)
    # A compiled graph would keep the answer after a later kernelize.
    return find is None or torch.compiler.is_compiling() or bool(find(layer).funcs)
