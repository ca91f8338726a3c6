"""Layers as torch-mlir exports them: raised, written by hand, and inside IREE."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch_mlir import fx
from transformers.models.lfm2.modeling_lfm2 import Lfm2ShortConv

_CHANNELS, _TAPS = 6144, 4
_LFM2_WIDTH = 1024
_TURNS = 5
_FOR_THIS_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
]

Timer = Callable[[], float]


class _Qwen35Conv(torch.nn.Module):
    """The convolution of Qwen3.5's linear attention, with a state of K samples."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(_CHANNELS, 1, _TAPS))

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        samples = torch.cat([state, x.mT], -1)
        y = torch.nn.functional.conv1d(samples, self.weight, groups=_CHANNELS)
        y = torch.nn.functional.silu(y[..., -x.shape[1] :])
        return y.mT, samples[..., -_TAPS:]


def _write_by_hand(layer: _Qwen35Conv, rows: int, length: int) -> str:
    weights = layer.weight.detach().numpy().tobytes().hex()
    return f"""!x = tensor<{rows}x{length}x{_CHANNELS}xf32>
    !t = tensor<{rows * length}x{_CHANNELS}xf32>
    !w = tensor<{_CHANNELS}x1x{_TAPS}xf32>
    !s = tensor<{rows}x{_CHANNELS}x{_TAPS}xf32>
    func.func @main(%x: !x, %s: !s) -> (!t, !s) {{
      %w = arith.constant dense<"0x{weights}"> : !w
      %t = tensor.collapse_shape %x [[0, 1], [2]] : !x into !t
      %e = tensor.empty() : !t
      %y, %f = ccv.pooled_causal_conv activation("silu") input(%t : !t)
          weight(%w : !w) state_pool(%s : !s) output(%e : !t)
      return %y, %f : !t, !s
    }}"""


def _run(tool: str, *arguments: object, text: str | None = None) -> str:
    command = [str(Path(sys.executable).with_name(tool)), *map(str, arguments)]
    return subprocess.run(
        command, input=text, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


class _Case:
    """One function and its inputs, and the ways to time it on one thread."""

    def __init__(self, folder: Path, layer: torch.nn.Module, *inputs: Tensor) -> None:
        self.folder = folder
        self.source = str(
            fx.export_and_import(layer, *inputs, output_type="linalg-on-tensors")
        )
        self.paths = [folder / f"{index}.npy" for index in range(len(inputs))]
        for path, tensor in zip(self.paths, inputs, strict=True):
            np.save(path, tensor.numpy())

    def in_ccv_run(self, source: str | None = None) -> Timer:
        flags = [f"--input={path}" for path in self.paths]
        flags += ["--bench", "--json", "--threads=1"]
        text = source or self.source
        return lambda: json.loads(_run("ccv-run", "-", *flags, text=text))["seconds"]

    def in_iree(self, *passes: str) -> Timer:
        module = self.folder / f"{len(passes)}.vmfb"
        text = _run("ccv-opt", *passes, text=self.source)
        _run("iree-compile", "-", *_FOR_THIS_CPU, "-o", module, text=text)
        flags = [f"--module={module}", "--function=main", "--device=local-sync"]
        flags += [f"--input=@{path}" for path in self.paths]
        flags += ["--benchmark_format=json", "--time_unit=ns"]

        def time() -> float:
            report: Any = json.loads(_run("iree-benchmark-module", *flags))
            return float(report["benchmarks"][0]["real_time"]) * 1e-9

        return time


def _report(title: str, timers: dict[str, Timer], *ratios: tuple[str, str]) -> None:
    turns = [{name: timer() for name, timer in timers.items()} for _ in range(_TURNS)]
    print(title)
    for name in timers:
        print(f"  {name}: {statistics.median(t[name] for t in turns) * 1e6:.0f} µs")
    for top, bottom in ratios:
        ratio = statistics.median(turn[top] / turn[bottom] for turn in turns)
        print(f"  {top} ÷ {bottom}: {ratio:.2f}", flush=True)


def main() -> None:
    torch.set_grad_enabled(False)
    config = transformers.Lfm2Config(hidden_size=_LFM2_WIDTH)
    with tempfile.TemporaryDirectory() as name:
        for rows, length in [(1, 512), (1, 1), (64, 1)]:
            layer, x = _Qwen35Conv(), torch.randn(rows, length, _CHANNELS)
            case = _Case(Path(name), layer, x, torch.randn(rows, _CHANNELS, _TAPS))
            _report(
                f"Qwen3.5's convolution, B = {rows}, L = {length}",
                {
                    "raised": case.in_ccv_run(),
                    "by hand": case.in_ccv_run(_write_by_hand(layer, rows, length)),
                    "IREE": case.in_iree(),
                    "IREE with ccv": case.in_iree(
                        "--convert-linalg-to-ccv", "--convert-ccv-to-iree"
                    ),
                },
                ("raised", "by hand"),
                ("IREE", "IREE with ccv"),
            )
        for length in [512, 1]:
            x = torch.randn(1, length, _LFM2_WIDTH)
            case = _Case(Path(name), Lfm2ShortConv(config, 0), x)
            _report(
                f"LFM2's layer, L = {length}",
                {"ccv-run": case.in_ccv_run(), "IREE": case.in_iree()},
                ("ccv-run", "IREE"),
            )


if __name__ == "__main__":
    main()
