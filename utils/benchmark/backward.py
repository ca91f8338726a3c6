"""Times ccv's backward pass beside its forward pass, and both beside torch.compile."""

import argparse
import dataclasses
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import ccv
from benchmark import contenders, timing, workloads
from benchmark.workloads import Workload

_PREFILL = "^(prefill|cached|ragged|lfm2|dilated)-"
_RELATIVE = {torch.float32: 1e-5, torch.float16: 2**-11, torch.bfloat16: 2**-8}
# The exact gradients are taken for this many channels, spread over all.
_CHECKED_CHANNELS = 64

# Those of the input, the weight and the initial state, shaped as ccv's.
Gradients = Sequence[Tensor]


def _make_leaves(*tensors: Tensor) -> list[Tensor]:
    return [tensor.detach().requires_grad_() for tensor in tensors]


def _check(work: Workload, contender: str, found: Gradients, grad: Tensor) -> None:
    some = slice(None, None, work.x.shape[1] // _CHECKED_CHANNELS + 1)
    parts = (work.x[:, some], work.weight[some], work.state[:, some])
    x, weight, state = leaves = _make_leaves(*(part.double() for part in parts))
    narrow = dataclasses.replace(work, x=x, weight=weight, state=state)
    output = workloads.compute_exactly(narrow)[0]
    exact = torch.autograd.grad(output, leaves, grad[:, some].double())
    checked = (found[0][:, some], found[1][some], found[2][:, some])
    relative = _RELATIVE[work.x.dtype]
    for one, other in zip(checked, exact, strict=True):
        # A sum may cancel, and autograd rounds the share of each tap.
        slack = (1e-5 if contender == "ccv" else 2 * relative) * other.abs().max()
        if not torch.allclose(one.double(), other, relative, slack.item()):
            raise RuntimeError(f"{work.name}: {contender} gives a wrong gradient")


def _create_ccv(work: Workload, grad: Tensor) -> dict[str, Callable[[], Any]]:
    x, weight, state = leaves = _make_leaves(work.x, work.weight, work.state)
    offsets = torch.tensor(work.offsets, dtype=torch.int32)

    def forward() -> Tensor:
        return ccv.varlen_causal_conv(
            x, weight, offsets, None, state,
            activation=work.activation, dilation=work.dilation,
        )[0]  # fmt: skip

    output = forward()
    _check(work, "ccv", torch.autograd.grad(forward(), leaves, grad), grad)
    return {
        "forward": forward,
        "backward": lambda: torch.autograd.grad(output, leaves, grad, True),
        "both": lambda: torch.autograd.grad(forward(), leaves, grad),
    }


def _write_out(work: Workload, taps: Tensor, block: int) -> Callable[..., Gradients]:
    """The backward pass as shifted multiply-adds. `block` tokens are summed first."""
    history, dilation = work.state.shape[2], work.dilation

    def backward(x: Tensor, state: Tensor, grad: Tensor) -> Gradients:
        v, length, grad = torch.cat([state, x], dim=1), x.shape[1], grad.float()
        if work.activation == "silu":
            sums = workloads.sum_taps(v, taps, dilation, length)
            grad = torch.ops.aten.silu_backward(grad, sums)
        zeros = grad.new_zeros(state.shape)
        padded = torch.cat([zeros, grad, zeros], dim=1)
        v_grad = workloads.sum_taps(padded, taps.flip(0), dilation, history + length)
        products = (
            padded[:, history:-history] * v[:, k * dilation : k * dilation + length]
            for k in range(len(taps))
        )
        tap_grads = [p.unflatten(1, (-1, block)).sum(2).sum((0, 1)) for p in products]
        v_grad = v_grad.to(x.dtype)
        return v_grad[:, history:], v_grad[:, :history], torch.stack(tap_grads)

    return backward


def _create_peers(work: Workload, grad: Tensor) -> dict[str, Callable[[], Any]]:
    """They get their weights transposed and widened, and [B, P, C] states."""
    (taps,) = _make_leaves(work.weight[:, 0].T.contiguous().float())
    grads = dataclasses.replace(work, x=grad).list_batches()
    batches = [
        (*_make_leaves(x, state.mT.contiguous()), part)
        for (x, state), (part, _) in zip(work.list_batches(), grads, strict=True)
    ]
    is_ragged = len(batches) > 1
    if is_ragged:
        # A graph for each length would take minutes to compile.
        for x, _, part in batches:
            torch._dynamo.maybe_mark_dynamic(x, 1)
            torch._dynamo.maybe_mark_dynamic(part, 1)
    convolve = workloads.formulate(work, taps)["head only"]
    forward = torch.compile(lambda x, state: convolve(x, state)[0], fullgraph=True)

    def by_autograd(x: Tensor, state: Tensor, grad: Tensor) -> Gradients:
        return torch.autograd.grad(forward(x, state), (x, state, taps), grad)

    def written_out(block: int) -> Callable[..., Gradients]:
        backward = torch.compile(_write_out(work, taps, block), fullgraph=True)

        @torch.no_grad()
        def both(x: Tensor, state: Tensor, grad: Tensor) -> Gradients:
            forward(x, state)
            return backward(x, state, grad)

        return both

    def over(both: Callable[..., Gradients]) -> Callable[[], list[Gradients]]:
        return lambda: [both(*batch) for batch in batches]

    peers = {"autograd": over(by_autograd), "written out": over(written_out(1))}
    if not is_ragged:
        peers["written out in blocks"] = over(written_out(8))
    first = contenders.run_vectorized(lambda: [run() for run in peers.values()])
    for name, results in zip(peers, first, strict=True):
        x_grad, state_grad = workloads.read_time_major([r[:2] for r in results])
        taps_grad = torch.stack([r[2] for r in results]).sum(0)
        _check(work, name, (x_grad, taps_grad.T[:, None], state_grad), grad)
    return peers


def _measure(case: dict[str, Any]) -> tuple[float, list[float]]:
    """Returns the time of ccv's backward pass, and the three ratios."""
    work = Workload.read(case)
    grad = (torch.rand(work.x.shape) * 2 - 1).to(work.x.dtype)
    peers = _create_peers(work, grad)
    timings = timing.time_interleaved(_create_ccv(work, grad) | peers, 5)
    times = {name: timed.seconds for name, timed in timings.items()}
    (tokens, channels), taps = work.x.shape, work.weight.shape[2]
    floats = ccv._native.count_scratch(tokens, len(work.state), channels, taps)
    return times["backward"], [
        times["backward"] / times["forward"],
        min(times[name] for name in peers) / times["both"],
        4 * floats / work.x.nbytes,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", metavar="REGEX")
    pattern = f"(?={_PREFILL}).*(?:{parser.parse_args().filter})"
    timing.keep_freed_memory()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    titles = ["Backward ÷ forward", "`torch.compile` ÷ ccv", "Scratch ÷ input"]
    print(f"| Workload | Backward, µs | {' | '.join(titles)} |")
    print("| --- | ---: | ---: | ---: | ---: |")
    rows = []
    for case in workloads.list_cases(pattern):
        seconds, ratios = _measure(case)
        rows.append(ratios)
        cells = "{:.2f} | {:.2f} | {:.3f}".format(*ratios)
        print(f"| {case['name']} | {seconds * 1e6:.1f} | {cells} |", flush=True)
    for title, column in zip(titles, zip(*rows, strict=True), strict=False):
        mean, least, most = statistics.geometric_mean(column), min(column), max(column)
        print(f"{title}: a mean of {mean:.3g}, from {least:.3g} to {most:.3g}")


if __name__ == "__main__":
    main()
