"""Threads, devices, and the kernels behind the calls."""

import inspect
import operator
import re
from collections.abc import Callable
from typing import NamedTuple, SupportsIndex

from ccv import _native, _ops

_MAX_THREADS = 1024
_OPS = (_ops.varlen_causal_conv, _ops.pooled_causal_conv, _ops.commit_state)
_STAGES = ("ccv", "linalg", "gpu", "llvm", "asm", "ptx")


class CacheInfo(NamedTuple):
    """How this process came by its kernels."""

    compiled: int
    from_disk: int


def cache_info() -> CacheInfo:
    return CacheInfo(*_native.count_kernels())


def launch_count() -> int:
    """Returns how many kernels this process has launched, through any host."""
    return _native.count_launches()


def set_num_threads(n: int | None) -> None:
    """Sets how many threads a call on the CPU may use.

    None restores the default: PyTorch's number for its tensors, and else one for
    each available CPU. ccv never starts more threads than that, whatever `n` is.
    """
    if n is not None and not 1 <= operator.index(n) <= _MAX_THREADS:
        raise ValueError(f"n: expected 1 to {_MAX_THREADS} or None, found {n}")
    _native.set_num_threads(0 if n is None else operator.index(n))


def check_status(device: object = None) -> None:
    """Waits for a GPU, and raises ValueError for an R rule that a call there broke.

    `device` is a number, a name such as "cuda:1" or a torch.device. None and "cuda"
    mean every GPU that ccv has used. The error is raised only once.
    """
    name = "cuda" if device is None else str(device)
    if isinstance(device, SupportsIndex):
        name = f"cuda:{operator.index(device)}"
    if match := re.fullmatch(r"cuda(?::([0-9]{1,6}))?", name):
        _native.check_status(int(match[1]) if match[1] else None)
    elif name != "cpu":
        raise ValueError(f"device: expected a CUDA device or 'cpu', found {name!r}")


def bind(
    op: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> tuple[_native.Op, tuple[object, ...]]:
    """Returns the native op of `op(*args, **kwargs)`, and all its arguments."""
    if op not in _OPS:
        raise TypeError(f"op: expected one of ccv's three ops, found {op!r}")
    bound = inspect.signature(op).bind(*args, **kwargs)
    bound.apply_defaults()
    return _ops.NATIVE[op.__name__], tuple(bound.arguments.values())


def precompile(op: Callable[..., object], /, *args: object, **kwargs: object) -> None:
    """Compiles the kernel of `op(*args, **kwargs)`, and runs nothing.

    The kernel serves any N, B, C and S, so small arrays of the same layout will do.
    """
    native, arguments = bind(op, args, kwargs)
    native.compile(arguments)


def kernel_source(
    stage: str, op: Callable[..., object], /, *args: object, **kwargs: object
) -> str:
    """Returns the kernel of `op(*args, **kwargs)`, and runs nothing.

    `stage` is "ccv", "linalg", "llvm" or "asm", and on a GPU also "gpu", with "ptx"
    in place of "asm".
    """
    if stage not in _STAGES:
        raise ValueError(f"stage: expected one of {_STAGES}, found {stage!r}")
    native, arguments = bind(op, args, kwargs)
    return native.print(arguments, stage)
