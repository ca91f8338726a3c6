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
from ccv._torch import _backward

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
    """The direct calls skip autograd, and allocate their results too."""
    plain = (work.x, work.weight, work.state)
    leaves = _make_leaves(*plain)
    offsets = torch.tensor(work.offsets, dtype=torch.int32)

    def forward(x: Tensor, weight: Tensor, state: Tensor) -> Tensor:
        return ccv.varlen_causal_conv(
            x, weight, offsets, None, state,
            activation=work.activation, dilation=work.dilation,
        )[0]  # fmt: skip

    def backward() -> Gradients:
        x_grad, weight_grad, state_grad = found = [*map(torch.empty_like, plain)]
        _backward.advise(x_grad)
        arguments = (
            work.x, work.weight, offsets, None, work.state, grad, None,
            work.activation, work.dilation, 0, x_grad, weight_grad, None, state_grad,
        )  # fmt: skip
        _backward.launch(arguments)
        return found

    def both() -> Gradients:
        return torch.autograd.grad(forward(*leaves), leaves, grad)

    for run in (backward, both):
        _check(work, "ccv", run(), grad)
    return {"forward": lambda: forward(*plain), "backward": backward, "both": both}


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


def _draw_like(tokens: Tensor) -> Tensor:
    return (torch.rand(tokens.shape) * 2 - 1).to(tokens.dtype)


def _time(calls: dict[str, Callable[[], Any]], rounds: int = 9) -> dict[str, float]:
    timings = timing.time_interleaved(calls, rounds)
    return {name: timed.seconds for name, timed in timings.items()}


def _time_both_orders(work: Workload) -> list[dict[str, float]]:
    """With a token's channels adjacent, and then with a channel's tokens."""
    grad = _draw_like(work.x)
    transposed = dataclasses.replace(work, x=work.x.T.contiguous().T)
    return [
        _time(_create_ccv(work, grad)),
        _time(_create_ccv(transposed, grad.T.contiguous().T)),
    ]


def _print_header(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |")
    print("| --- |" + " ---: |" * (len(titles) - 1))


def _print_row(name: str, *cells: str) -> None:
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _print_mean(title: str, ratios: Sequence[float]) -> None:
    if ratios:
        mean, least, most = statistics.geometric_mean(ratios), min(ratios), max(ratios)
        print(f"{title}: a mean of {mean:.3g}, from {least:.3g} to {most:.3g}")


def _compare_with_forward(cases: list[dict[str, Any]]) -> None:
    orders = ["Channels adjacent", "Tokens adjacent"]
    _print_header("Workload", *(t for o in orders for t in (f"{o}, µs", "÷ forward")))
    ratios: list[list[float]] = [[], []]
    for case in cases:
        cells = []
        for own, times in zip(
            ratios, _time_both_orders(Workload.read(case)), strict=True
        ):
            own.append(times["backward"] / times["forward"])
            cells += [f"{times['backward'] * 1e6:.0f}", f"{own[-1]:.2f}"]
        _print_row(case["name"], *cells)
    for order, own in zip(orders, ratios, strict=True):
        _print_mean(order, own)


def _make_work(tokens: int, channels: int, taps: int, activation: str) -> Workload:
    shapes = [(tokens, channels), (channels, 1, taps), (1, channels, taps - 1)]
    x, weight, state = (torch.rand(shape) * 2 - 1 for shape in shapes)
    return Workload(f"K = {taps}", x, weight, state, [0, tokens], activation, 1)


def _time_long_filters() -> None:
    """The sums of the weights and of the input each take K multiply-adds a sample."""
    orders = ["Channels adjacent", "Tokens adjacent"]
    _print_header("Taps", *(t for o in orders for t in (f"{o}, µs", "GFMA/s")))
    for taps in (17, 31, 64, 128):
        work, cells = _make_work(2048, 1024, taps, "none"), []
        for times in _time_both_orders(work):
            rate = 2 * taps * work.x.numel() / times["backward"]
            cells += [f"{times['backward'] * 1e6:.0f}", f"{rate / 1e9:.1f}"]
        _print_row(str(taps), *cells)


def _time_autograd() -> None:
    """The call is so small that its kernels take no time."""
    work = _make_work(32, 16, 4, "silu")
    grad, operands = _draw_like(work.x), (work.x, work.weight, work.state)
    leaves = _make_leaves(*operands)

    class Nothing(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *tensors: Tensor) -> Tensor:
            return grad.detach()

        @staticmethod
        def backward(ctx: Any, *_: Tensor) -> tuple[Tensor, ...]:
            return operands

    def nothing() -> Gradients:
        return torch.autograd.grad(Nothing.apply(*leaves), leaves, grad)

    times = _time(_create_ccv(work, grad) | {"nothing": nothing}, rounds=45)
    _print_header("A tiny forward and backward pass", "µs")
    for name, seconds in [
        ("Direct calls", times["forward"] + times["backward"]),
        ("Through autograd", times["both"]),
        ("A `torch.autograd.Function` that does nothing", times["nothing"]),
    ]:
        _print_row(name, f"{seconds * 1e6:.0f}")


def _compare_with_compile(cases: list[dict[str, Any]]) -> None:
    title, ratios = "`torch.compile` ÷ ccv", []
    _print_header("Workload", "Both passes, µs", title, "Scratch ÷ input")
    for case in cases:
        work = Workload.read(case)
        grad = _draw_like(work.x)
        peers = _create_peers(work, grad)
        times = _time({"ccv": _create_ccv(work, grad)["both"]} | peers, rounds=5)
        ratios.append(min(times[name] for name in peers) / times["ccv"])
        (tokens, channels), taps = work.x.shape, work.weight.shape[2]
        floats = ccv._native.count_scratch(tokens, len(work.state), channels, taps)
        share = 4 * floats / work.x.nbytes
        _print_row(
            work.name, f"{times['ccv'] * 1e6:.0f}", f"{ratios[-1]:.2f}", f"{share:.3f}"
        )
    _print_mean(title, ratios)


def main() -> None:
    tables: dict[str, Callable[[], None]] = {
        "forward": lambda: _compare_with_forward(cases),
        "long": _time_long_filters,
        "autograd": _time_autograd,
        "compile": lambda: _compare_with_compile(cases),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", metavar="REGEX")
    parser.add_argument("--tables", nargs="+", choices=list(tables), default=tables)
    options = parser.parse_args()
    cases = workloads.list_cases(f"(?={_PREFILL}).*(?:{options.filter})")
    timing.keep_freed_memory()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for name in options.tables:
        tables[name]()


if __name__ == "__main__":
    main()
