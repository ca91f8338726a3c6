"""Times ccv's fused call beside torch.compile of the whole block."""

import argparse
import collections
import dataclasses
import statistics
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import ccv
from benchmark import contenders, timing, workloads
from benchmark.workloads import Results, Workload

# The peer's states lie as ccv's do, or as it likes best.
_LAYOUTS = ["same", "best"]


class _Block:
    """LFM2's gates, as slices of one projection, or else a residual."""

    def __init__(self, case: dict[str, Any]) -> None:
        self.work = work = Workload.read(case)
        self.is_gated = "inputGateT" in case["inputs"]
        rows, channels = work.x.shape
        width = 3 * channels if self.is_gated else channels
        self.other = (torch.rand(rows, width) * 2 - 1).to(work.x.dtype)

    def create_ccv(self) -> Callable[[], Results]:
        work, offsets = self.work, torch.tensor(self.work.offsets, dtype=torch.int32)
        fused: dict[str, Any] = {"residual": self.other}
        x = work.x
        if self.is_gated:
            input_gate, output_gate, x = self.other.chunk(3, dim=1)
            fused = {"input_gate": input_gate, "output_gate": output_gate}
        return lambda: ccv.varlen_causal_conv(
            x, work.weight, offsets, None, work.state,
            activation=work.activation, **fused,
        )[:2]  # fmt: skip

    def around(self, convolve: Callable[..., Results]) -> Callable[..., Results]:
        """`convolve` takes [B, L, C] tokens and a [B, P, C] state."""

        def run(x: Tensor, other: Tensor, state: Tensor) -> Results:
            if not self.is_gated:
                y, final = convolve(x, state)
                return y + other, final
            input_gate, output_gate, x = other.chunk(3, dim=2)
            y, final = convolve(input_gate * x, state)
            return output_gate * y, final

        return run

    def list_arguments(self) -> list[Tensor]:
        ((x, state),) = self.work.list_batches()
        return [x, self.other.view(*x.shape[:2], -1), state.mT.contiguous()]

    def compute_exactly(self) -> Results:
        """Only the samples are rounded."""

        def convolve(x: Tensor, state: Tensor) -> Results:
            work = dataclasses.replace(self.work, x=x.flatten(0, 1))
            y, final = workloads.compute_exactly(work)
            return y.view(x.shape), final.mT

        run = self.around(convolve)
        return workloads.read_time_major([run(*self.list_arguments())])

    def create_copies(self) -> dict[str, Callable[[], object]]:
        """One copies each operand that is read. One moves only the block's bytes."""
        work = self.work
        read = work.x.numel() * (3 if self.is_gated else 2)

        def copy(count: int) -> Callable[[], object]:
            source, target = work.x.new_ones(count), work.x.new_empty(count)
            return lambda: target.copy_(source)

        return {
            "operands": copy(read + work.state.numel() + work.weight.numel()),
            "traffic": copy((read + work.x.numel()) // 2 + work.state.numel()),
        }


def _with_ccvs_states(block: Callable[..., Results]) -> Callable[..., Results]:
    def run(x: Tensor, other: Tensor, state: Tensor) -> Results:
        y, final = block(x, other, state.mT)
        return y, final.mT.contiguous()

    return run


def _measure(case: dict[str, Any]) -> dict[str, float]:
    block = _Block(case)
    work, exact = block.work, block.compute_exactly()
    limits = case["outputs"]["outputT"]

    def check(name: str, found: Results, slack: float) -> None:
        tolerances = (limits["relTolerance"], limits["tolerance"] + slack)
        if not all(
            torch.allclose(one.double(), other, *tolerances)
            for one, other in zip(found, exact, strict=True)
        ):
            raise RuntimeError(f"{work.name}: {name} gives a wrong result")

    ours = block.create_ccv()
    check("ccv", ours(), slack=0)
    calls: dict[str, Callable[[], Any]] = {"ccv": ours} | block.create_copies()
    torch.compiler.reset()
    taps = work.weight[:, 0].T.contiguous().float()
    peers, arguments = workloads.formulate(work, taps), block.list_arguments()
    for name, convolve in peers.items():
        whole = block.around(convolve)
        calls[f"best {name}"] = contenders.compile_peer(whole, *arguments)
        calls[f"same {name}"] = contenders.compile_peer(
            _with_ccvs_states(whole), *arguments[:2], work.state
        )
        # Inductor does not round the samples.
        slack = len(taps) * limits["relTolerance"] / 2
        check(name, workloads.read_time_major([calls[f"best {name}"]()]), slack)
        y, final = calls[f"same {name}"]()
        check(name, (y.flatten(0, 1), final), slack)
    times = {k: t.seconds for k, t in timing.time_interleaved(calls, 21).items()}
    return times | {
        layout: min(times[f"{layout} {name}"] for name in peers) for layout in _LAYOUTS
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", metavar="REGEX")
    cases = workloads.list_cases(parser.parse_args().filter, "fused-workloads.json")
    timing.keep_freed_memory()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    print("| Workload | ccv, µs | Same | Best | Operands | Traffic |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    gains = collections.defaultdict(list)
    for case in cases:
        times, name = _measure(case), case["name"]
        ratios = [times[layout] / times["ccv"] for layout in _LAYOUTS]
        for layout, ratio in zip(_LAYOUTS, ratios, strict=True):
            gains[name.split("-")[0].rstrip("0123456789"), layout].append(ratio)
        ratios += [times["ccv"] / times[copy] for copy in ("operands", "traffic")]
        cells = " | ".join(f"{ratio:.2f}" for ratio in ratios)
        print(f"| {name} | {times['ccv'] * 1e6:.1f} | {cells} |", flush=True)
    for (block, layout), own in gains.items():
        mean, least = statistics.geometric_mean(own), min(own)
        print(
            f"{block}, {layout} layout: a mean of {mean:.2f}, and at least {least:.2f}"
        )


if __name__ == "__main__":
    main()
