"""Checks autograd, early launches and errors on PyTorch's CUDA tensors."""

from collections.abc import Callable

import torch
from torch import Tensor

import ccv
import ccv.vllm
from ccv.compat import causal_conv1d_fn
from gpu_check.harness import capture, count_nodes, run_checks
from gpu_check.steps import Step

_DEVICE = "cuda"


def _convolve(x: Tensor, weight: Tensor, seq_idx: Tensor | None = None) -> Tensor:
    output = causal_conv1d_fn(x, weight, seq_idx=seq_idx, activation="silu")
    assert isinstance(output, Tensor)
    return output


def _differentiate(
    run: Callable[..., Tensor], x: Tensor, weight: Tensor, grad: Tensor
) -> tuple[Tensor, ...]:
    leaves = x.detach().requires_grad_(), weight.detach().requires_grad_()
    return torch.autograd.grad(run(*leaves), leaves, grad)


def check_autograd_gives_the_same_bits_in_both_layouts() -> None:
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        for length in (5, 777, 1024):
            step = Step("", (3, 520, length), dtype)
            x, weight, grad = step.draw(_DEVICE)
            found = _differentiate(_convolve, x, weight, grad)
            step.check(True, found, x, weight, grad)
            other = _differentiate(_convolve, x.contiguous(), weight, grad.contiguous())
            assert all(map(torch.equal, found, other))
            assert torch.equal(_convolve(x, weight), _convolve(x.contiguous(), weight))


def check_a_compiled_step() -> None:
    step = Step("", (2, 520, 256), has_adjacent_tokens=True)
    operands = step.draw(_DEVICE)
    compiled = torch.compile(_convolve, fullgraph=True)
    step.check(True, _differentiate(compiled, *operands), *operands)


def check_the_forward_pass_is_one_launch() -> None:
    for is_adjacent in (False, True):
        x, weight, _ = Step("", (3, 520, 256), has_adjacent_tokens=is_adjacent).draw(
            _DEVICE
        )
        expected = _convolve(x, weight)
        graph, output = capture(lambda x=x, weight=weight: _convolve(x, weight))  # type: ignore[misc]
        assert count_nodes(graph) == 1
        graph.replay()
        assert torch.equal(output, expected)


def check_packed_training_never_waits() -> None:
    step = Step("", (1, 520, 300))
    x, weight, grad = step.draw(_DEVICE)
    seq_idx = torch.tensor([[0] * 100 + [1] * 150 + [-1] * 50], device=_DEVICE)
    x[..., 250:] = grad[..., 250:] = torch.nan
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = _differentiate(
            lambda *ts: _convolve(ts[0], ts[1], seq_idx), x, weight, grad
        )
    finally:
        torch.cuda.set_sync_debug_mode("default")
    exact = [
        step.backward(x[..., run].double(), weight.double(), grad[..., run].double())
        for run in (slice(100), slice(100, 250))
    ]
    x_grad = torch.cat([exact[0][0], exact[1][0], x.new_zeros(1, 520, 50).double()], 2)
    torch.testing.assert_close(found[0].double(), x_grad, atol=1e-5, rtol=2**-8)
    weight_grad = exact[0][1] + exact[1][1]
    torch.testing.assert_close(found[1].double(), weight_grad, atol=2e-4, rtol=2**-8)


def check_early_launches_change_no_result() -> None:
    x, weight, _ = Step("", (64, 4096, 1)).draw(_DEVICE)
    slots = torch.arange(64, 0, -1, dtype=torch.int32, device=_DEVICE)

    def decode(enable_pdl: bool) -> Tensor:
        pool, tokens = x.new_zeros(65, 4096, 3), [x[..., 0].clone() for _ in range(2)]
        # Each step reads the output and the pool that the one before is writing.
        for index in range(50):
            ccv.vllm.causal_conv1d_update(
                tokens[index % 2], pool, weight, None, "silu", slots,
                out=tokens[1 - index % 2], enable_pdl=enable_pdl,
            )  # fmt: skip
        return pool

    expected = decode(False)
    assert torch.equal(decode(True), expected)
    graph, pool = capture(lambda: decode(True))
    graph.replay()
    assert torch.equal(pool, expected)


def check_the_next_call_reports_a_bad_slot() -> None:
    x, weight, _ = Step("", (2, 520, 1)).draw(_DEVICE)
    pool = x.new_zeros(4, 520, 3)

    def decode(*slots: int) -> Tensor:
        indices = torch.tensor(slots, dtype=torch.int32, device=_DEVICE)
        return ccv.pooled_causal_conv(
            x[..., 0], weight, None, None, pool, indices, tokens_per_sequence=1
        )[0]

    for slots, rule in (((0, 4), "R4: "), ((1, 1), "R5: ")):
        has_nan = bool(decode(*slots)[1].isnan().all())
        assert has_nan == (rule == "R4: ")
        try:
            decode(0, 1)
        except ValueError as error:
            assert str(error).startswith(rule)
        else:
            raise AssertionError(f"{slots} were not reported")


def main(argv: list[str]) -> int:
    return run_checks(globals())
