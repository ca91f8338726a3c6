"""Finds the sequences in a `seq_idx`, where each is a run of one number in a row."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ccv import _native


def mark_firsts(seq_idx: Tensor) -> Tensor:
    """Returns for each token whether it begins a run."""
    # With a slice that is one shorter, an export would rule out some lengths.
    begins_row = torch.arange(seq_idx.shape[1], device=seq_idx.device) == 0
    return begins_row | (seq_idx != seq_idx.roll(1, 1))


def can_look_at(seq_idx: Tensor) -> bool:
    """Whether to read it waits for no GPU, and fixes nothing in a graph."""
    return (
        not torch.compiler.is_compiling()
        and seq_idx.is_cpu
        and not _native.needs_dispatcher((seq_idx,))
    )


def find(seq_idx: Tensor, can_count: bool) -> tuple[Tensor, Tensor]:
    """Returns the offsets of the runs, and for each whether it is padding.

    Unless it `can_count` them, there is one for each token, and those left over are
    empty padding.
    """
    is_first = mark_firsts(seq_idx)
    runs = is_first.flatten().cumsum(0)
    count = int(is_first.sum()) if can_count else runs.shape[0]
    numbers = torch.arange(1, count + 2, device=seq_idx.device)
    offsets = torch.searchsorted(runs, numbers, out_int32=True)
    is_padding = F.pad(seq_idx.flatten() < 0, (0, 1), value=True)
    return offsets, is_padding.index_select(0, offsets[:-1])
