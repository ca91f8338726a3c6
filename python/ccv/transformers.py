"""Has Hugging Face models run their causal convolutions on ccv."""

import importlib.abc
import importlib.machinery
import importlib.metadata
import re
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType

from ccv._transformers._modeling_file import Patch

__all__ = ["disable", "enable"]

_MODELING_FILE = re.compile(r"transformers\.models\.\w+\.modeling_\w+")
# Before it, the models have no such functions of their own.
_OLDEST_VERSION = (5, 15)

_patches: list[Patch] = []


class _PatchingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if _finder in sys.meta_path:
            _patches.append(Patch(module))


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

    Whatever ccv cannot do still runs the model's own code, and a kernel that you
    have chosen for a layer still runs in place of both.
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
            _patches.append(Patch(module))


def disable() -> None:
    """Gives every model its own code back."""
    if _finder in sys.meta_path:
        sys.meta_path.remove(_finder)
    while _patches:
        _patches.pop().undo()
