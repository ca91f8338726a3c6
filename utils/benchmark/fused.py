"""Times ccv's fused call beside torch.compile of the whole block."""

import argparse
import dataclasses
import statistics
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import ccv
from benchmark import contenders, timing, workloads
from benchmark.workloads import Results, Workload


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

    def create_copy(self) -> Callable[[], object]:
        """Moves as many bytes as the block reads and writes, but for its weights."""
        arrays = 4 if self.is_gated else 3
        count = arrays * self.work.x.numel() // 2 + self.work.state.numel()
        source, target = self.work.x.new_ones(count), self.work.x.new_empty(count)
        return lambda: target.copy_(source)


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
    calls = {"ccv": ours, "copy": block.create_copy()}
    torch.compiler.reset()
    taps = work.weight[:, 0].T.contiguous().float()
    peers = workloads.formulate(work, taps)
    for name, convolve in peers.items():
        run = contenders.compile_peer(block.around(convolve), *block.list_arguments())
        # Inductor does not round the samples.
        slack = len(taps) * limits["relTolerance"] / 2
        check(name, workloads.read_time_major([run()]), slack)
        calls[name] = run
    times = {k: t.seconds for k, t in timing.time_interleaved(calls, 21).items()}
    return times | {"peer": min(times[name] for name in peers)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", metavar="REGEX")
    cases = workloads.list_cases(parser.parse_args().filter, "fused-workloads.json")
    timing.keep_freed_memory()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    print("| Workload | ccv, µs | torch.compile ÷ ccv | ccv ÷ copy |")
    print("| --- | ---: | ---: | ---: |")
    ratios: dict[str, list[float]] = {}
    for case in cases:
        times, name = _measure(case), case["name"]
        ratio = times["peer"] / times["ccv"]
        ratios.setdefault(name.split("-")[0].rstrip("0123456789"), []).append(ratio)
        figures = f"{times['ccv'] * 1e6:.1f} | {ratio:.2f}"
        print(
            f"| {name} | {figures} | {times['ccv'] / times['copy']:.2f} |", flush=True
        )
    for block, own in ratios.items():
        mean = statistics.geometric_mean(own)
        print(f"{block}: a geometric mean of {mean:.2f}, and at least {min(own):.2f}")


if __name__ == "__main__":
    main()
