"""Times both passes of training on a [B, C, L] batch, beside the peers and a copy."""

import argparse
import functools
import importlib.util
import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ccv import compat
from gpu_check.harness import record, take_turns

_RELATIVE = {torch.float32: 1e-5, torch.float16: 2**-11, torch.bfloat16: 2**-8}

# Takes the batch, the weight and the output's gradient, and returns some results.
Pass = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, ...]]


@dataclass(frozen=True)
class Step:
    name: str
    shape: tuple[int, int, int]
    dtype: torch.dtype = torch.bfloat16
    taps: int = 4
    has_silu: bool = True
    has_adjacent_tokens: bool = False

    def draw(self, device: str) -> tuple[Tensor, Tensor, Tensor]:
        def noise(*shape: int) -> Tensor:
            return torch.empty(shape, dtype=self.dtype, device=device).uniform_(-1, 1)

        def batch() -> Tensor:
            rows, channels, length = self.shape
            if self.has_adjacent_tokens:
                return noise(rows, channels, length)
            return noise(rows, length, channels).mT

        return batch(), noise(self.shape[1], self.taps), batch()

    def convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        """The formula, in at least f32."""
        wide = torch.promote_types(x.dtype, torch.float32)
        padded, length = F.pad(x.to(wide), (self.taps - 1, 0)), x.shape[2]
        sums = weight[:, :1].to(wide) * padded[..., :length]
        for k in range(1, self.taps):
            sums = sums + weight[:, k, None].to(wide) * padded[..., k : k + length]
        return (F.silu(sums) if self.has_silu else sums).to(x.dtype)

    def forward(self, x: Tensor, weight: Tensor, _: Tensor) -> tuple[Tensor, ...]:
        return (self.convolve(x, weight),)

    def backward(self, x: Tensor, weight: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
        return tuple(torch.func.vjp(self.convolve, x, weight)[1](grad))

    def check(
        self, backward: bool, found: tuple[Tensor, ...], *operands: Tensor
    ) -> None:
        """Holds every 61st channel, and the last, to float64."""
        x, weight, grad = operands
        kept = [*range(0, x.shape[1], 61), x.shape[1] - 1]
        exact = (self.backward if backward else self.forward)(
            x[:, kept].double(), weight[kept].double(), grad[:, kept].double()
        )
        for result, expected in zip(found, exact, strict=True):
            is_sum = result.dim() == 2
            # The errors of a sum over the tokens add up at random.
            terms = x.shape[0] * x.shape[2] if is_sum else 1
            torch.testing.assert_close(
                (result[kept] if is_sum else result[:, kept]).double(), expected,
                atol=1e-5 * math.sqrt(terms), rtol=_RELATIVE[self.dtype],
            )  # fmt: skip


def list_steps() -> Iterator[Step]:
    for order, is_adjacent in (("channels", False), ("tokens", True)):
        create = functools.partial(Step, has_adjacent_tokens=is_adjacent)
        for name in ("bfloat16", "float16", "float32"):
            yield create(
                f"prefill-{name}-{order}", (1, 8192, 2048), getattr(torch, name)
            )
        yield create(f"lfm2-bfloat16-{order}", (1, 2048, 512), taps=3, has_silu=False)
        yield create(f"large-bfloat16-{order}", (1, 12288, 16384))


def _call_package(package: Any, step: Step, backward: bool) -> Pass:
    """ccv.compat has the functions of causal-conv1d."""

    def run(x: Tensor, weight: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
        if backward:
            arguments = (x, weight, None, grad, None, None, None, None, False)
            return tuple(
                package.causal_conv1d_bwd_function(*arguments, step.has_silu)[:2]
            )
        nothing = (None,) * 4
        return (package.causal_conv1d_fwd_function(x, weight, *nothing, step.has_silu),)

    return run


def list_contenders(step: Step, backward: bool) -> Iterator[tuple[str, Pass]]:
    yield "ccv", _call_package(compat, step, backward)
    formula = step.backward if backward else step.forward
    yield "torch.compile", torch.compile(formula, fullgraph=True, dynamic=False)
    if importlib.util.find_spec("causal_conv1d"):
        package = importlib.import_module("causal_conv1d.cpp_functions")
        yield "causal-conv1d", _call_package(package, step, backward)


def _move(backward: bool, x: Tensor, _: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
    """Reads and writes as many bytes as the pass must."""
    return (x + grad if backward else x.clone(),)


def _measure(step: Step, backward: bool, is_timed: bool) -> dict[str, Any]:
    torch.compiler.reset()
    name = f"{'backward' if backward else 'forward'}-{step.name}"
    row: dict[str, Any] = {"name": name, "agree": [], "errors": {}}
    operands = step.draw("cuda")
    size = (2 + backward) * operands[0].nbytes
    timed: dict[str, Pass] = {"copy": functools.partial(_move, backward)}
    for contender, run in list_contenders(step, backward):
        # One contender that fails must not cost the others' timings.
        try:
            step.check(backward, run(*operands), *operands)
            row["agree"].append(contender)
            timed[contender] = run
        except Exception as error:
            row["errors"][contender] = repr(error)

    def prepare(run: Pass) -> Callable[[], Any]:
        return functools.partial(run, *step.draw("cuda"))

    if is_timed:
        row["seconds"] = take_turns(
            {
                k: record(functools.partial(prepare, run), size)
                for k, run in timed.items()
            }
        )
    return row


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="+", help="that a name must all match")
    parser.add_argument("--time", action="store_true", help="else only compare")
    arguments = parser.parse_args(argv)
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    has_failed = False
    for step in list_steps():
        if all(re.search(pattern, step.name) for pattern in arguments.patterns):
            for backward in (False, True):
                row = _measure(step, backward, arguments.time)
                print(json.dumps(row), flush=True)
                has_failed |= bool(row["errors"])
    return int(has_failed)
