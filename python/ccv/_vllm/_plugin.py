"""The `vllm.general_plugins` entry point, which has vLLM's models call ccv."""

import functools
import importlib
import inspect
import itertools
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from ccv import _log

Function = Callable[..., Any]

_NAME = "ccv"
# Earlier ones lay out their cache in another way.
_OLDEST_VERSION = (0, 35)
_KERNELS = "vllm.model_executor.layers.mamba.ops.causal_conv1d"
_CPU_KERNELS = "vllm.model_executor.layers.mamba.ops.cpu.causal_conv1d"
_CPU_OPS = "vllm._cpu_ops"


class _Obstacle(Exception):
    """What ccv needs, and this vLLM lacks."""


def _check_host() -> bool:
    """Returns whether it runs on a CPU."""
    version = importlib.import_module("vllm").__version__
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_VERSION:
        oldest = ".".join(map(str, _OLDEST_VERSION))
        raise _Obstacle(f"vLLM {oldest} or later, and found {version}")
    platform = importlib.import_module("vllm.platforms").current_platform
    if platform.is_cpu():
        return True
    if platform.is_cuda() and platform.has_device_capability(80):
        return False
    raise _Obstacle("a CPU, or an NVIDIA GPU of sm_80 or later")


def _look_up(module: str, name: str) -> Function | None:
    try:
        return getattr(importlib.import_module(module), name, None)
    except ModuleNotFoundError:
        return None


def _list_cpu_functions() -> Iterator[tuple[str, Function | None, Function]]:
    from ccv._vllm import _cpu as ours

    table: list[tuple[str, str, Function]] = [
        (_CPU_KERNELS, "causal_conv1d_fn_cpu", ours.prefill),
        (_CPU_KERNELS, "causal_conv1d_update_cpu", ours.update),
        (_CPU_KERNELS, "causal_conv1d_update_torch", ours.update_gathered),
        (_CPU_OPS, "causal_conv1d_fwd_cpu", ours.prefill_packed),
        (_CPU_OPS, "causal_conv1d_update_cpu", ours.update_packed),
    ]
    for module, name, function in table:
        if theirs := _look_up(module, name):
            yield f"{module}.{name}", theirs, function
        else:
            _log.warn_once(f"ccv finds no {module}.{name}, so may miss some layers")


def _list_functions(is_cpu: bool) -> Iterator[tuple[str, Function | None, Function]]:
    """Gives the name of each of vLLM's functions, itself, and ccv's."""
    from ccv import vllm
    from ccv._vllm import _cpu

    on_cpu: dict[str, Function] = {
        "causal_conv1d_fn": _cpu.prefill,
        "causal_conv1d_update": _cpu.update,
    }
    for name in vllm.__all__:
        theirs = _look_up(_KERNELS, name)
        # On a CPU, these are other names for functions of its own.
        is_for_cpu = getattr(theirs, "__module__", None) == _CPU_KERNELS
        ours = on_cpu[name] if is_for_cpu else getattr(vllm, name)
        yield f"{_KERNELS}.{name}", theirs, ours
    if is_cpu:
        yield from _list_cpu_functions()


def _list_parameters(function: Function) -> list[str]:
    return [
        str(parameter.replace(annotation=parameter.empty))
        for parameter in inspect.signature(function).parameters.values()
    ]


def _check_signature(name: str, theirs: Function, ours: Function) -> None:
    """ccv's function may have more parameters at its end, for a later vLLM."""
    pairs = itertools.zip_longest(_list_parameters(theirs), _list_parameters(ours))
    for found, expected in pairs:
        if found not in (None, expected):
            raise _Obstacle(
                f"{name} to have {expected or 'no more parameters'}, "
                f"where it has {found}"
            )


def _wrap(theirs: Function, ours: Function) -> Function:
    @functools.wraps(theirs)
    def convolve(*args: Any, **kwargs: Any) -> Any:
        result = ours(*args, **kwargs)
        if not isinstance(result, str):
            return result
        _log.warn_once(f"ccv leaves a call of {theirs.__name__} to vLLM: {result}")
        return theirs(*args, **kwargs)

    return convolve


# What this has put in, by id.
_installed: dict[int, Function] = {}


def _choose_replacements() -> dict[int, tuple[str, Function]]:
    """Returns a name and a new function, by the id of each function to replace.

    They share a cache, so none is replaced if one of them has changed.
    """
    replacements = {}
    for name, theirs, ours in _list_functions(_check_host()):
        if theirs is None:
            raise _Obstacle(f"{name}, which is missing")
        if id(theirs) not in _installed:
            _check_signature(name, theirs, ours)
            is_public = ours.__module__ == "ccv.vllm"
            replacements[id(theirs)] = name, ours if is_public else _wrap(theirs, ours)
    return replacements


def register() -> None:
    # Without this variable vLLM loads every plug-in, and nobody has asked for this one.
    if _NAME not in os.environ.get("VLLM_PLUGINS", "").split(","):
        return
    try:
        replacements = _choose_replacements()
    except _Obstacle as need:
        warnings.warn(f"ccv needs {need}: vLLM will run its own kernels", stacklevel=2)
        return
    # Models import the functions under any name, and some may have done so already.
    for module_name, module in list(sys.modules.items()):
        if module_name.partition(".")[0] != "vllm" or module is None:
            continue
        for key, value in list(vars(module).items()):
            if id(value) in replacements:
                setattr(module, key, replacements[id(value)][1])
    for name, function in replacements.values():
        _installed[id(function)] = function
        _log.note(f"ccv has replaced {name}")
