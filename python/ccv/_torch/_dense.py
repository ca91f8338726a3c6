"""A dense [B, C, L] batch, as calls on packed tokens."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ccv import _native
from ccv._ops import pooled_causal_conv, varlen_causal_conv
from ccv._torch import _custom_ops, _gradients, _rows, _runs
from ccv._torch._conversions import match_mesh, match_types
from ccv._torch._derivatives import OPERANDS, derive_packed, derive_plain, derive_rows
from ccv._torch._sizes import measure_history

# Below this many tokens a row, the kernels gain more from a transposed copy than it
# costs.
_MIN_ROW_LENGTH = 32


def _pack(batch: Tensor) -> Tensor:
    tokens = batch.transpose(1, 2).flatten(0, 1)
    return tokens if tokens.stride(1) == 1 else tokens.contiguous()


def _can_write(result: Tensor, *operands: Tensor | None) -> bool:
    """Whether a kernel may write `result` itself, and no copy has to."""
    if torch.compiler.is_compiling() or _native.needs_dispatcher((result, *operands)):
        return False
    storages = {t.untyped_storage().data_ptr() for t in operands if t is not None}
    return (
        0 not in result.stride() and result.untyped_storage().data_ptr() not in storages
    )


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
        self._history = measure_history(weight, dilation)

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
            output, final = self._call(_pack(self._x), initial, final)
            return self._unpack(output), final

        operands = (x, self._weight, self._bias)
        if (
            initial is not None
            and final is not None
            and _gradients.may_be_wanted(*operands, initial)
        ):
            initial = _custom_ops.preserve_state(initial, final)
        output, new = _gradients.call_quickly(
            _custom_ops.causal_conv_of_rows,
            *operands, initial, self._activation or "none", self._dilation,
        )  # fmt: skip
        return output, new if final is None else final.copy_(new)

    def run_packed(self, seq_idx: Tensor) -> Tensor:
        """Returns the output, where each run in `seq_idx` starts with no history."""
        self._check_seq_idx(seq_idx)
        if self._x.numel() == 0:
            return self.run()[0]
        return self._unpack(self._call_packed(_pack(self._x), seq_idx))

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
        if _gradients.may_be_wanted(x, self._weight, self._bias, initial):
            if final is not None:
                initial = _custom_ops.preserve_state(initial, final)
            output, states = self._run_after_states(seq_idx, initial)
            return output, states if final is None else final.copy_(states)

        offsets, marks = _runs.find(seq_idx, _runs.can_look_at(seq_idx))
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

    def differentiate(
        self,
        output_grad: Tensor,
        seq_idx: Tensor | None,
        initial: Tensor | None,
        final_grad: Tensor | None,
        x_grad: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
        """Returns the gradients of `x`, the weight, the bias and `initial`.

        The first goes to `x_grad`, if that is given.
        """
        self._check_states(initial, final_grad)
        if seq_idx is not None:
            self._check_seq_idx(seq_idx)
        if seq_idx is None and self._goes_by_row(initial, output_grad, final_grad):
            grads = self._derive_rows(output_grad, initial, final_grad, x_grad)
        else:
            grads = self._derive_tokens(output_grad, seq_idx, initial, final_grad)
        if x_grad is not None and grads["input"] is not x_grad:
            grads["input"] = x_grad.copy_(grads["input"])
        others = grads["weight"], grads.get("bias"), grads.get("initial_state")
        return grads["input"], *others

    def _derive_rows(
        self,
        output_grad: Tensor,
        initial: Tensor | None,
        final_grad: Tensor | None,
        x_grad: Tensor | None,
    ) -> dict[str, Tensor]:
        operands = (self._x, self._weight, self._bias, initial)
        named = dict(zip(OPERANDS, operands, strict=True))
        given = {name: value for name, value in named.items() if value is not None}
        activation = self._activation or "none"
        if x_grad is None or not _can_write(x_grad, *operands, output_grad, final_grad):
            call = named | {"activation": activation, "dilation": self._dilation}
            return derive_rows(call, given.keys(), output_grad, final_grad)
        grads = {
            name: x_grad if name == "input" else value.new_empty(value.shape)
            for name, value in given.items()
        }
        _rows.differentiate(
            *operands, output_grad, final_grad, activation, self._dilation,
            [grads.get(name) for name in OPERANDS],
        )  # fmt: skip
        return grads

    def _derive_tokens(
        self,
        output_grad: Tensor,
        seq_idx: Tensor | None,
        initial: Tensor | None,
        final_grad: Tensor | None,
    ) -> dict[str, Tensor]:
        x = self._x
        operands = {
            "input": _pack(x),
            "weight": self._weight,
            "bias": self._bias,
            "initial_state": initial,
        }
        given = {name: value for name, value in operands.items() if value is not None}
        offsets = self._make_offsets()
        call: dict[str, Any] = operands | {
            "cumulative_sequence_length": offsets,
            "tokens_per_sequence": x.shape[2] if offsets is None else 0,
            "activation": self._activation or "none",
            "dilation": self._dilation,
            "seq_idx": seq_idx,
        }
        if seq_idx is None or x.numel() == 0:
            grads = derive_plain(call, given.keys(), _pack(output_grad), final_grad)
        elif initial is None and final_grad is None:
            grads = derive_packed(call, given.keys(), _pack(output_grad))
        else:
            grads = self._derive_after_states(seq_idx, given, output_grad, final_grad)
        return grads | {"input": self._unpack(grads["input"])}

    def _derive_after_states(
        self,
        seq_idx: Tensor,
        operands: dict[str, Tensor],
        output_grad: Tensor,
        final_grad: Tensor | None,
    ) -> dict[str, Tensor]:
        """This takes several calls, so autograd follows them."""

        def convolve(named: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
            conv = Convolution(
                self._unpack(named["input"]), named["weight"], named.get("bias"),
                self._activation, self._dilation,
            )  # fmt: skip
            return conv.run_packed_with_states(
                seq_idx, named.get("initial_state"), None
            )

        with torch.enable_grad():
            (_, final), pull_back, *_ = torch.func.vjp(convolve, operands)
        final_grad = torch.zeros_like(final) if final_grad is None else final_grad
        gradients: dict[str, Tensor] = pull_back((output_grad, final_grad))[0]
        return gradients

    def _run_after_states(
        self, seq_idx: Tensor, initial: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Autograd cannot follow a pool, so the runs that have a state go apart."""
        x, history = self._x, self._history
        rows, _, length = x.shape
        continues = (_runs.mark_firsts(seq_idx).cumsum(1) == 1) & (seq_idx >= 0)
        starts = torch.arange(rows + 1, device=x.device) * length
        # In each row, what follows that run is a sequence too, and is dropped.
        bounds = torch.stack([starts[:-1] + continues.sum(1), starts[1:]], dim=1)
        offsets = F.pad(bounds.flatten(), (1, 0)).int()
        states = torch.stack([initial, torch.zeros_like(initial)], dim=1).flatten(0, 1)
        mask = match_mesh({"mask": continues.reshape(-1, 1)}, x)["mask"]
        tokens = _pack(self._x)
        first = varlen_causal_conv(
            tokens.masked_fill(~mask, 0), self._weight, offsets, self._bias, states,
            activation=self._activation, dilation=self._dilation,
        )[0]  # fmt: skip
        later = self._call_packed(tokens, seq_idx.masked_fill(continues, -1))
        output = self._unpack(torch.where(mask, first, later))

        tokens = torch.cat([initial.mT, x.mT], dim=1)
        seq_idx = torch.cat([seq_idx[:, :1].expand(-1, history), seq_idx], dim=1)
        positions = torch.arange(1, seq_idx.shape[1] + 1, device=x.device)
        # A row that is all padding ends where its initial state does.
        ends = (positions * (seq_idx >= 0)).amax(1, keepdim=True).clamp(min=history)
        kept = ends - positions[:history].flip(0)
        runs = _runs.mark_firsts(seq_idx).cumsum(1).gather(1, kept)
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

    def _goes_by_row(self, *others: Tensor | None) -> bool:
        """Whether the batch is for the ops that take it with its tokens adjacent."""
        x = self._x
        if not x.is_cpu or x.stride(2) != 1 or hasattr(x, "placements"):
            return False
        # A graph that others will run must have the op that they know.
        if torch.compiler.is_dynamo_compiling():
            is_for_pytorch = not torch.compiler.is_exporting()
        else:
            operands = (x, self._weight, self._bias, *others)
            is_for_pytorch = _native.needs_only_autograd(operands)
        return is_for_pytorch and x.shape[2] >= _MIN_ROW_LENGTH and x.numel() > 0

    def _make_offsets(self) -> Tensor | None:
        """Returns None if the length will do."""
        rows, _, length = self._x.shape
        # A length of 0 does not tell how many sequences there are, and torch.jit.trace
        # would take any other for a constant.
        if not torch.jit.is_tracing() and length > 0:  # type: ignore[attr-defined, no-untyped-call]
            return None
        return (torch.arange(rows + 1, device=self._x.device) * length).int()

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

    def _call_packed(self, tokens: Tensor, seq_idx: Tensor) -> Tensor:
        seq_idx = match_mesh({"seq_idx": seq_idx}, tokens)["seq_idx"]
        output: Tensor = _gradients.call_quickly(
            _custom_ops.packed_causal_conv,
            tokens, self._weight, self._bias, seq_idx,
            self._activation or "none", self._dilation,
        )  # fmt: skip
        return output

    def _call_pooled(
        self, offsets: Tensor | None, pool: Tensor, slots: Tensor | None, **options: Any
    ) -> Tensor:
        output, _ = pooled_causal_conv(
            _pack(self._x), self._weight, offsets, self._bias, pool, slots,
            activation=self._activation, dilation=self._dilation,
            tokens_per_sequence=self._x.shape[2] if offsets is None else 0, **options,
        )  # fmt: skip
        return self._unpack(output)
