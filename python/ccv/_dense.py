"""A dense [B, C, L] batch, as calls on packed tokens."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ccv import _custom_ops, _gradients, _native
from ccv._conversions import match_types
from ccv._dispatch import match_mesh
from ccv._ops import pooled_causal_conv, varlen_causal_conv

# Below this many tokens a row, transposing costs less than a call for each row.
_MIN_ROW_LENGTH = 32


def _mark_firsts(seq_idx: Tensor) -> Tensor:
    """Returns for each token whether it begins a run."""
    is_first = torch.ones_like(seq_idx, dtype=torch.bool)
    is_first[:, 1:] = seq_idx[:, 1:] != seq_idx[:, :-1]
    return is_first


class Convolution:
    def __init__(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        activation: str | None,
        dilation: int = 1,
    ) -> None:
        if x.dim() != 3:
            raise ValueError(f"C1: x: expected [B, C, L], found {list(x.shape)}")
        if weight.dim() != 2 and (weight.dim() != 3 or weight.shape[1] != 1):
            raise ValueError(
                f"C2: weight: expected [C, K] or [C, 1, K], found {list(weight.shape)}"
            )
        self._x = x
        self._weight, self._bias = match_types(x, weight, bias)
        self._activation, self._dilation = activation, dilation
        self._history = _custom_ops.measure_history(weight, dilation)

    def run(
        self, initial: Tensor | None = None, final: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Returns the output, and the final states."""
        x, shape = self._x, self._check_states(initial, final)
        if x.shape[0] == 0 or x.shape[2] == 0:
            initial = x.new_zeros(shape) if initial is None else initial
            final = initial.clone() if final is None else final.copy_(initial)
            return x.clone(), final
        if not self._goes_by_row(initial, final):
            output, final = self._call(self._pack(), initial, final)
            return self._unpack(output), final

        output = x.new_empty(x.shape)
        initial = x.new_zeros(shape) if initial is None else initial
        # If a later row were refused, an earlier one must not have written `final`.
        new = x.new_empty(shape)
        for row in range(x.shape[0]):
            states = slice(row, row + 1)
            self._call(x[row].T, initial[states], new[states], output[row].T)
        return output, new if final is None else final.copy_(new)

    def run_packed(self, seq_idx: Tensor) -> Tensor:
        """Returns the output, where each run in `seq_idx` starts with no history."""
        x = self._x
        self._check_seq_idx(seq_idx)
        if _gradients.are_wanted(x, self._weight, self._bias):
            if x.numel() == 0:
                return self.run()[0]
            return self._unpack(self._call_stateless(self._pack(), seq_idx))
        # Every sequence reads one slot of zeros, and none writes it.
        offsets, slots = self._find_runs(seq_idx, self._is_plain_on_cpu(seq_idx))
        zeros = x.new_zeros((1, x.shape[1], self._history))
        nowhere = torch.full_like(slots, -1)
        return self._call_pooled(offsets, zeros, slots, write_slots=nowhere)

    def run_packed_with_states(
        self, seq_idx: Tensor, initial: Tensor | None, final: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Returns the output, and the state after each row's last run of tokens.

        The run that begins a row continues `initial`.
        """
        x, shape = self._x, self._check_states(initial, final)
        self._check_seq_idx(seq_idx)
        rows, _, length = x.shape
        if rows == 0 or length == 0:
            return self.run(initial, final)
        if initial is None:
            initial = x.new_zeros(shape)
        if _gradients.are_wanted(x, self._weight, self._bias, initial):
            if final is not None:
                initial = _custom_ops.preserve_state(initial, final)
            output, states = self._run_after_states(seq_idx, initial)
            return output, states if final is None else final.copy_(states)

        offsets, marks = self._find_runs(seq_idx, self._is_plain_on_cpu(seq_idx))
        # The first half is read, and the second written.
        pool = torch.cat([initial, initial])

        row, column = offsets[:-1] // length, offsets[:-1] % length
        positions = torch.arange(1, rows * length + 1, device=x.device)
        ends = (positions.view(rows, length) * (seq_idx >= 0)).amax(1)
        is_last = offsets[1:] == ends.index_select(0, row.clamp(max=rows - 1))
        output = self._call_pooled(
            offsets, pool, torch.where(marks == 0, row, -1),
            has_initial_state=column == 0,
            write_slots=torch.where(is_last & (marks == 0), rows + row, -1),
        )  # fmt: skip
        return output, pool[rows:] if final is None else final.copy_(pool[rows:])

    def update(
        self, pool: Tensor, slots: Tensor | None, ring_cursor: Tensor | None = None
    ) -> Tensor:
        """Returns the output, and leaves the new states in `pool`."""
        return self._call_pooled(
            self._make_offsets(), pool, slots, cursor=ring_cursor,
            state_layout="shift" if ring_cursor is None else "ring",
        )  # fmt: skip

    def _run_after_states(
        self, seq_idx: Tensor, initial: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Autograd cannot follow a pool, so the runs that have a state go apart."""
        x, history = self._x, self._history
        rows, _, length = x.shape
        continues = (_mark_firsts(seq_idx).cumsum(1) == 1) & (seq_idx >= 0)
        starts = torch.arange(rows + 1, device=x.device) * length
        # In each row, what follows that run is a sequence too, and is dropped.
        bounds = torch.stack([starts[:-1] + continues.sum(1), starts[1:]], dim=1)
        offsets = F.pad(bounds.flatten(), (1, 0)).int()
        states = torch.stack([initial, torch.zeros_like(initial)], dim=1).flatten(0, 1)
        mask = match_mesh({"mask": continues.reshape(-1, 1)}, x)["mask"]
        tokens = self._pack()
        first = varlen_causal_conv(
            tokens.masked_fill(~mask, 0), self._weight, offsets, self._bias, states,
            activation=self._activation, dilation=self._dilation,
        )[0]  # fmt: skip
        later = self._call_stateless(tokens, seq_idx.masked_fill(continues, -1))
        output = self._unpack(torch.where(mask, first, later))

        tokens = torch.cat([initial.mT, x.mT], dim=1)
        seq_idx = torch.cat([seq_idx[:, :1].expand(-1, history), seq_idx], dim=1)
        positions = torch.arange(1, seq_idx.shape[1] + 1, device=x.device)
        # A row that is all padding ends where its initial state does.
        ends = (positions * (seq_idx >= 0)).amax(1, keepdim=True).clamp(min=history)
        kept = ends - positions[:history].flip(0)
        runs = _mark_firsts(seq_idx).cumsum(1).gather(1, kept)
        indices = match_mesh({"kept": kept, "is_other": runs != runs[:, -1:]}, x)
        final = tokens.gather(1, indices["kept"][..., None].expand(-1, -1, x.shape[1]))
        final = final.masked_fill(indices["is_other"][..., None], 0)
        return output, final.mT

    def _check_states(
        self, initial: Tensor | None, final: Tensor | None
    ) -> tuple[int, ...]:
        """Returns the shape that both must have."""
        x = self._x
        shape = (*x.shape[:2], self._history)
        for name, state in (("initial_states", initial), ("final_states_out", final)):
            if state is not None and state.shape != shape:
                raise ValueError(
                    f"C5: {name}: expected shape {list(shape)}, "
                    f"found {list(state.shape)}"
                )
            if state is not None and state.dtype != x.dtype:
                raise TypeError(f"C7: {name}: expected {x.dtype}, found {state.dtype}")
        return shape

    def _check_seq_idx(self, seq_idx: Tensor) -> None:
        x = self._x
        if seq_idx.shape != (x.shape[0], x.shape[2]) or seq_idx.is_floating_point():
            raise ValueError(
                f"seq_idx: expected integers of shape {[x.shape[0], x.shape[2]]}, "
                f"found {seq_idx.dtype} {list(seq_idx.shape)}"
            )

    def _find_runs(self, seq_idx: Tensor, can_look: bool) -> tuple[Tensor, Tensor]:
        """Returns the offsets of the runs, and for each 0, or -1 if it is padding."""
        is_first = _mark_firsts(seq_idx)
        # To learn how many runs there are would be to wait for a GPU. So there is a
        # sequence for each token, and those left over are empty padding.
        runs = is_first.flatten().cumsum(0)
        count = int(is_first.sum()) if can_look else runs.shape[0]
        numbers = torch.arange(1, count + 2, device=self._x.device)
        offsets = torch.searchsorted(runs, numbers, out_int32=True)
        marks = F.pad(seq_idx.flatten().clamp(-1, 0).int(), (0, 1), value=-1)
        return offsets, marks.index_select(0, offsets[:-1])

    def _is_plain_on_cpu(self, *others: Tensor | None) -> bool:
        """Whether this call alone is at stake, and no graph that others will run."""
        operands = (self._x, self._weight, self._bias, *others)
        return (
            not torch.compiler.is_compiling()
            and self._x.is_cpu
            and not _native.needs_dispatcher(operands)
        )

    def _goes_by_row(self, *states: Tensor | None) -> bool:
        """A batch with contiguous time has no [N, C] view, but each row of it has."""
        x = self._x
        return (
            self._is_plain_on_cpu(*states)
            and x.stride(2) == 1
            and x.shape[2] >= _MIN_ROW_LENGTH
        )

    def _make_offsets(self) -> Tensor | None:
        """Returns None if the length will do."""
        rows, _, length = self._x.shape
        # A length of 0 does not tell how many sequences there are, and torch.jit.trace
        # would take any other for a constant.
        if not torch.jit.is_tracing() and length > 0:  # type: ignore[attr-defined, no-untyped-call]
            return None
        return (torch.arange(rows + 1, device=self._x.device) * length).int()

    def _pack(self) -> Tensor:
        tokens = self._x.transpose(1, 2).flatten(0, 1)
        return tokens if tokens.stride(1) == 1 else tokens.contiguous()

    def _unpack(self, tokens: Tensor) -> Tensor:
        """Gives the output the memory order of the input."""
        rows, channels, length = self._x.shape
        output = tokens.reshape(rows, length, channels).transpose(1, 2)
        return output if self._x.stride(1) == 1 else output.contiguous()

    def _call(
        self,
        tokens: Tensor,
        initial: Tensor | None,
        final: Tensor | None,
        out: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        offsets = self._make_offsets()
        return varlen_causal_conv(
            tokens, self._weight, offsets, self._bias, initial,
            activation=self._activation, dilation=self._dilation,
            tokens_per_sequence=self._x.shape[2] if offsets is None else 0,
            out=out, final_state=final,
        )[:2]  # fmt: skip

    def _call_stateless(self, tokens: Tensor, seq_idx: Tensor) -> Tensor:
        with torch.no_grad():
            can_look = self._is_plain_on_cpu(seq_idx)
        offsets, slots = self._find_runs(seq_idx, can_look)
        is_padding = seq_idx.flatten() < 0
        indices = {
            "cumulative_sequence_length": offsets,
            "slots": slots,
            "is_padding": None if can_look and not is_padding.any() else is_padding,
        }
        output: Tensor = _custom_ops.stateless_causal_conv(
            tokens, self._weight, bias=self._bias, **match_mesh(indices, tokens),
            activation=self._activation or "none", dilation=self._dilation,
        )  # fmt: skip
        return output

    def _call_pooled(
        self, offsets: Tensor | None, pool: Tensor, slots: Tensor | None, **options: Any
    ) -> Tensor:
        output, _ = pooled_causal_conv(
            self._pack(), self._weight, offsets, self._bias, pool, slots,
            activation=self._activation, dilation=self._dilation,
            tokens_per_sequence=self._x.shape[2] if offsets is None else 0, **options,
        )  # fmt: skip
        return self._unpack(output)
