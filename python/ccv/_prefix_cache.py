"""vLLM's block arguments, with which a sequence has a slot for each block of tokens.

No index is read on the host. The pool is written by one call, the last, so a refusal
leaves it as it was.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ccv import _states
from ccv._conversions import INT32_MAX, to_int32
from ccv._vllm_arguments import take_rows

# pooled_causal_conv, with the arguments before the pool already given.
Convolve = Callable[..., tuple[Tensor, Tensor]]


def _take_column(name: str, values: Tensor | None, count: int) -> Tensor:
    if values is None:
        raise ValueError(f"the other block arguments need {name}")
    return to_int32(name, take_rows(name, values, count)).long()


class Blocks:
    def __init__(
        self,
        name: str,
        table: Tensor | None,
        padding: tuple[int | None, ...],
        lengths: Tensor,
        initial: Tensor | None,
        last: Tensor | None,
    ) -> None:
        batch = lengths.shape[0]
        if table is None or table.dim() != 2 or table.shape[1] == 0:
            raise ValueError(f"the block arguments need {name} of shape [B, blocks]")
        self._table = to_int32(name, table)
        self._padding = [slot for slot in padding if slot is not None]
        self._lengths = lengths
        self._rows = torch.arange(batch, device=lengths.device)
        self._last = _take_column("block_idx_last_scheduled_token", last, batch)
        initial = _take_column("initial_state_idx", initial, batch)
        self._reads = self._look_up(self._rows, initial, lengths > 0)

    def update(
        self, convolve: Convolve, pool: Tensor, cursor: Tensor | None, history: int
    ) -> Tensor:
        reads = self._reads
        writes = self._look_up(self._rows, self._last, reads >= 0)
        if cursor is None:
            return convolve(pool, reads, write_slots=writes)[0]
        if pool.dim() != 3:
            raise ValueError(
                f"C5: conv_state: expected [S, C, W], found {list(pool.shape)}"
            )

        # The draft layout writes the slot that it reads, so it is given copies.
        count, _, width = pool.shape
        copies, old = (
            pool.mT.index_select(0, slots.clamp(0, count - 1))
            for slots in (reads, writes)
        )
        # A slot that is padding or out of range stays so.
        own = torch.where(reads < 0, -1, self._rows.int())
        own = torch.where(reads < count, own, INT32_MAX)
        output, _ = convolve(copies.mT, own, state_layout="draft", cursor=cursor)
        samples = torch.arange(width, device=pool.device)
        is_new = samples < (history - 1 + self._lengths)[:, None]
        _store(pool, writes, torch.where(is_new[..., None], copies, old))
        return output

    def prefill(
        self,
        convolve: Convolve,
        tokens: Tensor,
        offsets: Tensor,
        pool: Tensor,
        started: Tensor,
        first: Tensor | None,
        computed: Tensor | None,
        block_size: int | None,
    ) -> Tensor:
        """Also leaves, in each block that a sequence fills, the state at its end."""
        batch, total = self._rows.shape[0], tokens.shape[0]
        first = _take_column("block_idx_first_scheduled_token", first, batch)
        computed = _take_column("num_computed_tokens", computed, batch)
        if block_size is None or block_size <= 0:
            raise ValueError(
                f"block_size_to_align: expected 1 or more, found {block_size}"
            )
        reads = self._reads
        nowhere = torch.full_like(reads, -1)
        output, _ = convolve(
            pool, reads, has_initial_state=started, write_slots=nowhere
        )
        if batch == 0 or total == 0:
            return output

        # A sequence leaves a state at its end, and one at each boundary before that.
        skipped = computed % block_size
        boundaries = (skipped + self._lengths - 1) // block_size
        counts = (boundaries.minimum(self._last - first).clamp(min=0) + 1) * (
            reads >= 0
        )
        ends = counts.cumsum(0)
        # The host knows only this bound on their number. Those left over are padding.
        states = torch.arange(total // block_size + 2 * batch, device=pool.device)
        rows = torch.searchsorted(ends, states, right=True).clamp(max=batch - 1)
        blocks_back = ends[rows] - 1 - states
        slots = self._look_up(rows, self._last[rows] - blocks_back, blocks_back >= 0)
        boundary = (boundaries[rows] + 1 - blocks_back) * block_size - skipped[rows]
        consumed = boundary.minimum(self._lengths[rows])

        # Negative times lie in the sequence's history.
        times = consumed[:, None] + torch.arange(-pool.shape[2], 0, device=pool.device)
        new = tokens[(offsets[rows, None] + times).clamp(0, total - 1)]
        old = pool.mT[
            reads[rows, None].clamp(0, pool.shape[0] - 1),
            (times + pool.shape[2]).clamp(0, pool.shape[2] - 1),
        ]
        old = torch.where(started[rows, None, None], old, 0)
        _store(pool, slots, torch.where(times[..., None] < 0, old, new.to(pool.dtype)))
        return output

    def _look_up(self, rows: Tensor, columns: Tensor, is_wanted: Tensor) -> Tensor:
        """A column outside the table gives a slot that R4 refuses, and no trap."""
        inside = columns.clamp(0, self._table.shape[1] - 1)
        slots = torch.where(inside == columns, self._table[rows, inside], INT32_MAX)
        for slot in self._padding:
            is_wanted = is_wanted & (slots != slot)
        return torch.where(is_wanted, slots, -1)


def _store(pool: Tensor, slots: Tensor, states: Tensor) -> None:
    """`states` is [B, W, C]."""
    if (width := pool.shape[2]) > 0:
        _states.append(pool, slots, states.flatten(0, 1), tokens_per_sequence=width)
