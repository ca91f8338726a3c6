"""A dense [B, C, L] batch, as calls on packed or stacked tokens."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ccv import _native
from ccv._ops import pooled_causal_conv, varlen_causal_conv
from ccv._torch import _backward, _custom_ops, _gradients, _private, _runs
from ccv._torch._conversions import match_mesh, match_types
from ccv._torch._derivatives import OPERANDS, derive_packed, derive_plain
from ccv._torch._sizes import measure_history

# Past these, the kernels gain more from a copy with adjacent channels than it costs.
_MIN_LENGTH_ON_CPU = 32
_MAX_HISTORY_ON_GPU = 15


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


def _view_like(batch: Tensor, tokens: Tensor) -> Tensor:
    """Returns another [B, C, L] batch in the form of `tokens`."""
    if tokens.dim() == 3:
        return batch.mT
    return _pack(batch) if tokens.stride(1) == 1 else batch.mT.flatten(0, 1)


def _derive_into(
    input_grad: Tensor, call: dict[str, Any], *upstream: Tensor | None
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Returns the gradients of the weight, the bias and the initial state."""
    input, weight, bias, state = (call[name] for name in OPERANDS)
    others = [None if t is None else t.new_empty(t.shape) for t in (bias, state)]
    weight_grad = weight.new_empty(weight.shape)
    arguments = (
        input, weight, None, bias, state, *upstream, call["activation"],
        call["dilation"], 0, input_grad, weight_grad, *others,
    )  # fmt: skip
    _backward.launch(arguments)
    return weight_grad, others[0], others[1]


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
        tokens = self._view_tokens(initial, final)
        output, final = varlen_causal_conv(
            tokens, self._weight, bias=self._bias, initial_state=initial,
            activation=self._activation, dilation=self._dilation, final_state=final,
            **self._describe_rows(),
        )[:2]  # fmt: skip
        return self._unpack(output), final

    def run_packed(self, seq_idx: Tensor) -> Tensor:
        """Returns the output, where each run in `seq_idx` starts with no history."""
        self._check_seq_idx(seq_idx)
        if self._x.numel() == 0:
            return self.run()[0]
        return self._unpack(self._call_packed(self._view_packed(), seq_idx))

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

        offsets, is_padding = _runs.find(seq_idx, _runs.can_look_at(seq_idx))
        # The first half is read, and the second written.
        pool = torch.cat([initial, initial])

        row, column = offsets[:-1] // length, offsets[:-1] % length
        positions = torch.arange(1, rows * length + 1, device=x.device)
        ends = (positions.view(rows, length) * (seq_idx >= 0)).amax(1)
        is_last = offsets[1:] == ends.index_select(0, row.clamp(max=rows - 1))
        output = self._call_pooled(
            pool, torch.where(is_padding, -1, row), cumulative_sequence_length=offsets,
            has_initial_state=column == 0,
            write_slots=torch.where(is_last & ~is_padding, rows + row, -1),
        )  # fmt: skip
        return output, pool[rows:] if final is None else final.copy_(pool[rows:])

    def update(
        self, pool: Tensor, slots: Tensor | None, ring_cursor: Tensor | None = None
    ) -> Tensor:
        """Returns the output, and leaves the new states in `pool`."""
        return self._call_pooled(
            pool, slots, cursor=ring_cursor,
            state_layout="shift" if ring_cursor is None else "ring",
            **self._describe_rows(),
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
        if seq_idx is None:
            tokens = self._view_tokens(initial, output_grad, final_grad)
        else:
            tokens = self._view_packed()
        operands = (tokens, self._weight, self._bias, initial)
        call: dict[str, Any] = dict(zip(OPERANDS, operands, strict=True))
        given = {name: value for name, value in call.items() if value is not None}
        call |= self._describe_rows() | {
            "activation": self._activation or "none",
            "dilation": self._dilation,
            "seq_idx": seq_idx,
        }
        upstream = _view_like(output_grad, tokens)

        if seq_idx is not None and tokens.numel() > 0:
            if initial is None and final_grad is None:
                grads = derive_packed(call, given.keys(), upstream)
            else:
                grads = self._derive_after_states(
                    seq_idx, given, output_grad, final_grad
                )
        elif (
            x_grad is not None
            and tokens.dim() == 3
            and _can_write(x_grad, *operands, output_grad, final_grad)
        ):
            return x_grad, *_derive_into(x_grad.mT, call, upstream, final_grad)
        else:
            grads = derive_plain(call, given.keys(), upstream, final_grad)
        found = self._unpack(grads["input"])
        others = grads["weight"], grads.get("bias"), grads.get("initial_state")
        return found if x_grad is None else x_grad.copy_(found), *others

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

    def _may_leave_as_is(self, *others: Tensor | None) -> bool:
        """Whether the kernels should take the batch in whatever order it lies."""
        x = self._x
        if hasattr(x, "placements") or x.numel() == 0:
            return False
        # A graph that others will run must have the form that they know.
        if torch.compiler.is_dynamo_compiling():
            if _private.is_exporting():
                return False
        elif not _native.needs_only_autograd((x, self._weight, self._bias, *others)):
            return False
        if x.stride(1) == 1 or x.stride(2) != 1:
            return x.stride(1) == 1
        if x.is_cpu:
            return x.shape[2] >= _MIN_LENGTH_ON_CPU
        return self._history <= _MAX_HISTORY_ON_GPU

    def _view_tokens(self, *others: Tensor | None) -> Tensor:
        """Returns the batch as [N, C], or stacked as [B, L, C] to spare a copy."""
        x = self._x
        if not self._may_leave_as_is(*others):
            return _pack(x)
        rows_follow = x.shape[0] == 1 or x.stride(0) == x.shape[2] * x.stride(2)
        is_flat = x.stride(1) == 1 and (rows_follow or x.shape[2] == 1)
        return _pack(x) if is_flat else x.mT

    def _view_packed(self) -> Tensor:
        """Returns the batch as [N, C], which is what offsets need."""
        x = self._x
        is_one_row = self._may_leave_as_is() and x.shape[0] == 1
        return x.squeeze(0).T if is_one_row else _pack(x)

    def _describe_rows(self) -> dict[str, Any]:
        """Returns the arguments that make each row a sequence."""
        rows, _, length = self._x.shape
        # A length of 0 does not tell how many sequences there are, and torch.jit.trace
        # would take any other for a constant.
        if not torch.jit.is_tracing() and length > 0:  # type: ignore[attr-defined, no-untyped-call]
            return {"cumulative_sequence_length": None, "tokens_per_sequence": length}
        offsets = (torch.arange(rows + 1, device=self._x.device) * length).int()
        return {"cumulative_sequence_length": offsets, "tokens_per_sequence": 0}

    def _unpack(self, tokens: Tensor) -> Tensor:
        """Gives the output the memory order of the input."""
        if tokens.dim() == 3:
            return tokens.mT
        rows, channels, length = self._x.shape
        # A reshape would give the one row a stride that makes a compiler copy it.
        if rows == 1 and self._x.stride(1) != 1:
            return tokens.T.contiguous().unsqueeze(0)
        output = tokens.reshape(rows, length, channels).transpose(1, 2)
        return output if self._x.stride(1) == 1 else output.contiguous()

    def _call_packed(self, tokens: Tensor, seq_idx: Tensor) -> Tensor:
        seq_idx = match_mesh({"seq_idx": seq_idx}, tokens)["seq_idx"]
        output: Tensor = _gradients.call_quickly(
            _custom_ops.packed_causal_conv,
            tokens, self._weight, self._bias, seq_idx,
            self._activation or "none", self._dilation,
        )  # fmt: skip
        return output

    def _call_pooled(
        self, pool: Tensor, slots: Tensor | None, **options: Any
    ) -> Tensor:
        is_packed = options["cumulative_sequence_length"] is not None
        output, _ = pooled_causal_conv(
            _pack(self._x) if is_packed else self._view_tokens(pool, slots),
            self._weight, bias=self._bias, state_pool=pool, slots=slots,
            activation=self._activation, dilation=self._dilation, **options,
        )  # fmt: skip
        return self._unpack(output)
