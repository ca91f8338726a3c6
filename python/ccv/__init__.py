"""Generated CPU and CUDA kernels for short causal convolutions with state."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from ccv import _native
from ccv._control import (
    CacheInfo,
    cache_info,
    check_status,
    kernel_source,
    launch_count,
    precompile,
    set_num_threads,
)
from ccv._ops import commit_state, pooled_causal_conv, varlen_causal_conv
from ccv._tuning import Tuning, tune

__all__ = [
    "CacheInfo",
    "Tuning",
    "cache_info",
    "check_status",
    "commit_state",
    "kernel_source",
    "launch_count",
    "pooled_causal_conv",
    "precompile",
    "set_num_threads",
    "tune",
    "varlen_causal_conv",
]
__version__ = _native.version

if TYPE_CHECKING:
    from ccv import compat as compat
    from ccv import onnxruntime as onnxruntime
    from ccv import torch as torch
    from ccv import transformers as transformers
    from ccv import vllm as vllm
else:

    def __getattr__(name: str) -> ModuleType:
        # Most of these import PyTorch, which takes seconds.
        if name in ("compat", "onnxruntime", "torch", "transformers", "vllm"):
            return importlib.import_module(f"ccv.{name}")
        raise AttributeError(f"module 'ccv' has no attribute {name!r}")
