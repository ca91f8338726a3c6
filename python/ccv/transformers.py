"""Has Hugging Face models run their causal convolutions on ccv."""

import functools
import importlib.abc
import importlib.machinery
import importlib.metadata
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from torch import Tensor

from ccv import _gated_block, _model_functions

__all__ = ["disable", "enable"]

Function = Callable[..., Tensor]

_MODELING_FILE = re.compile(r"transformers\.models\.\w+\.modeling_\w+")
# Before it, the models have no such functions of their own.
_OLDEST_VERSION = (5, 15)

# The functions that were replaced, with their modules or classes and names.
_originals: list[tuple[object, str, Function]] = []


def _wrap(original: Function, ours: Callable[..., Tensor | None]) -> Function:
    # The model's function may be a Module, whose attributes are not ours to copy.
    @functools.wraps(original, updated=())
    def convolve(*args: Any, **kwargs: Any) -> Tensor:
        # A host may keep a bound method after disable().
        output = ours(*args, **kwargs) if _originals else None
        return original(*args, **kwargs) if output is None else output

    return convolve


def _replace(owner: object, name: str, ours: Callable[..., Tensor | None]) -> None:
    original = vars(owner).get(name)
    if callable(original):
        _originals.append((owner, name, original))
        setattr(owner, name, _wrap(original, ours))


def _patch(module: ModuleType) -> None:
    for name, ours in _model_functions.BY_NAME.items():
        _replace(module, name, ours)
    for block in filter(_gated_block.is_block, list(vars(module).values())):
        if block.__module__ == module.__name__:
            mask = module.apply_mask_to_padding_states
            _replace(block, "forward", functools.partial(_gated_block.forward, mask))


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


def _find_old_version() -> str | None:
    """Does not import transformers, which would take seconds."""
    for installed in importlib.metadata.distributions(name="transformers"):
        numbers = tuple(map(int, re.findall(r"\d+", installed.version)[:2]))
        return installed.version if numbers < _OLDEST_VERSION else None
    return None


def enable() -> None:
    """Applies to models that are imported already, and to those imported later.

    Whatever ccv cannot do still runs the model's own code.
    """
    if _finder in sys.meta_path:
        return
    if version := _find_old_version():
        warnings.warn(
            f"ccv needs transformers {'.'.join(map(str, _OLDEST_VERSION))} or later, "
            f"and found {version}: the models will run their own code",
            stacklevel=2,
        )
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
