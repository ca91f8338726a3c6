"""What torch.compile needs to get ccv's ops right."""

import functools
import hashlib
import importlib
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.torch_version import TorchVersion

from ccv import _native
from ccv._torch import _private

# _inductor.py replaces private names, so it is only for the versions that are tested.
_CAN_MEND = "2.11" <= TorchVersion(torch.__version__) < "2.17.0.dev0"


@functools.cache
def _get_fingerprint() -> str:
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return f"ccv-{_native.version}-{digest.hexdigest()[:16]};"


@functools.cache
def _mend_inductor() -> ModuleType | None:
    if not _CAN_MEND:
        return None
    try:
        return importlib.import_module("ccv._torch._inductor")
    except (AttributeError, ImportError):
        return None


def prepare() -> None:
    """Each op calls this when it is traced, which is before any cache is asked."""
    if not _private.is_traced():
        return
    # A cached graph holds the shapes and gradients of the ccv that it was traced with.
    if _get_fingerprint() not in torch.compiler.config.cache_key_tag:
        torch.compiler.config.cache_key_tag += _get_fingerprint()
    _mend_inductor()


def _can_pass_views() -> bool:
    inductor = _mend_inductor() if _private.is_traced() else None
    return inductor is not None and inductor.is_compiling()


def _is_view(tensor: Tensor) -> bool:
    return (
        tensor._is_view() or getattr(tensor, "_inference_mode_base", None) is not None
    )


def functionalize(
    pool: int, mode: Any, op: Any, types: Any, args: tuple[Any, ...], kwargs: Any
) -> Any:
    """The rule of an op that writes its argument number `pool`.

    PyTorch describes a view that is written by where it lay when the graph was traced,
    and the op would then update another layer's pool. To copy the view is always right.
    """
    view = args[pool]
    if not _is_view(view) or _can_pass_views():
        return mode.__torch_dispatch__(op, types, args, kwargs)
    with mode:
        copy = view.clone()
        results = op(*args[:pool], copy, *args[pool + 1 :], **kwargs)
        view.copy_(copy)
    return results
