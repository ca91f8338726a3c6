"""The `vllm.general_plugins` entry point, which has vLLM's models call ccv.vllm."""

import importlib
import os
import re
import sys
import warnings

_NAME = "ccv"
_VERSION = "0.35"
_KERNELS = "vllm.model_executor.layers.mamba.ops.causal_conv1d"


def _find_obstacle() -> str | None:
    version = importlib.import_module("vllm").__version__
    # Another version may lay out its cache in another way.
    if not re.match(rf"{re.escape(_VERSION)}\b", version):
        return f"needs vLLM {_VERSION}, and found {version}"
    platform = importlib.import_module("vllm.platforms").current_platform
    if platform.is_cpu() or (platform.is_cuda() and platform.has_device_capability(80)):
        return None
    return "needs a CPU, or an NVIDIA GPU of sm_80 or later"


def register() -> None:
    # Without this variable vLLM loads every plug-in, and nobody has asked for this one.
    if _NAME not in os.environ.get("VLLM_PLUGINS", "").split(","):
        return
    if obstacle := _find_obstacle():
        warnings.warn(f"ccv {obstacle}: vLLM will run its own kernels", stacklevel=2)
        return
    from ccv import vllm as ours

    kernels = importlib.import_module(_KERNELS)
    # Models import the functions by name, and some may have done so already.
    namespaces = [
        vars(module)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == "vllm" and module is not None
    ]
    for name in ours.__all__:
        original = getattr(kernels, name)
        for namespace in namespaces:
            if namespace.get(name) is original:
                namespace[name] = getattr(ours, name)
