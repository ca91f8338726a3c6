"""Reads and checks the arguments of vLLM's functions, under vLLM's names."""

import torch
from torch import Tensor

from ccv._torch._conversions import to_int32
from ccv._torch._destinations import check_writable


def name_activation(activation: bool | str | None) -> str | None:
    if isinstance(activation, bool):
        return "silu" if activation else None
    return activation


def count_sequences(query_start_loc: Tensor) -> int:
    shape = query_start_loc.shape
    if len(shape) != 1 or shape[0] == 0:
        raise ValueError(f"C3: query_start_loc: expected [B + 1], found {list(shape)}")
    return shape[0] - 1


def take_rows(name: str, array: Tensor, count: int, is_exact: bool = False) -> Tensor:
    """Returns the first `count` entries, which are all that vLLM's kernels read."""
    shape = array.shape
    if len(shape) != 1 or shape[0] < count or (is_exact and shape[0] != count):
        raise ValueError(f"{name}: expected shape [{count}], found {list(shape)}")
    return array if shape[0] == count else array[:count]


def take_slots(name: str, indices: Tensor, count: int, is_exact: bool) -> Tensor:
    """Of a table with a block for each draft, the convolution uses the first."""
    if indices.dim() == 2 and indices.shape[1] > 0:
        indices = indices.select(1, 0)
    return to_int32(name, take_rows(name, indices, count, is_exact))


def check_max_query_len(bound: int, offsets: Tensor) -> None:
    """No result depends on the bound, so this never waits for a GPU to check it."""
    if bound < 0 or not offsets.is_cpu or torch.compiler.is_compiling():
        return
    if (longest := max(offsets.diff().tolist(), default=0)) > bound:
        raise ValueError(f"max_query_len: expected {longest} or more, found {bound}")


def cut_history(name: str, cache: Tensor, weight: Tensor) -> Tensor:
    """Returns the front of each slot. The rest is room for drafts."""
    if weight.dim() not in (2, 3) or weight.shape[-1] == 0:
        raise ValueError(f"C2: weight: expected [C, K], found {list(weight.shape)}")
    shape, history = cache.shape, weight.shape[-1] - 1
    if len(shape) != 3 or shape[2] < history:
        raise ValueError(
            f"C5: {name}: expected [S, C, W] with W >= {history}, found {list(shape)}"
        )
    return cache if shape[2] == history else cache.narrow(2, 0, history)


def round_to_cache(x: Tensor, cache: Tensor) -> Tensor:
    """vLLM gives tokens the cache's type. The kernel widens them to f32 by itself."""
    if cache.dtype == x.dtype or cache.dtype not in (torch.half, torch.bfloat16):
        return x
    return x.to(cache.dtype)


def choose_destination(
    x: Tensor, cache: Tensor, out: Tensor | None, *others: Tensor | None
) -> Tensor | None:
    """Returns what an update writes, and checks it before the cache is written."""
    if out is None:
        # vLLM overwrites its converted copy, and so not x.
        if x.dtype != cache.dtype:
            return None
        name, out = "x", x
    else:
        name = "out"
        if out.shape != x.shape or out.dtype != x.dtype or out.device != x.device:
            raise ValueError(
                f"out: expected {x.dtype} {list(x.shape)} on {x.device}, as x is, "
                f"found {out.dtype} {list(out.shape)} on {out.device}"
            )
    if out.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(f"{name}: is overwritten, so call it under torch.no_grad()")
    check_writable(name, out, (x, cache, *others))
    return out
