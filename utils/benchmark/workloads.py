"""The workloads as tensors, their exact results, and PyTorch's ways to get those."""

import itertools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
_RELATIVE = {torch.float32: 1e-5, torch.float16: 2**-11, torch.bfloat16: 2**-8}

Results = tuple[Tensor, Tensor]
# Some peers write no final state.
Found = tuple[Tensor, Tensor | None]


@dataclass(frozen=True)
class Workload:
    name: str
    x: Tensor
    weight: Tensor
    state: Tensor
    offsets: list[int]
    activation: str
    dilation: int

    @staticmethod
    def read(case: dict[str, Any], device: str = "cpu") -> "Workload":
        def fill(key: str) -> Tensor:
            tensor = case["inputs"][key]
            return (torch.rand(tensor["shape"], device=device) * 2 - 1).to(
                getattr(torch, tensor["dtype"])
            )

        return Workload(
            case["name"],
            x=fill("inputT"),
            weight=fill("weightT"),
            state=fill("initialStateT"),
            offsets=case["inputs"]["cumulativeSequenceLengthT"]["data"]["values"],
            activation=case["attrs"]["activation"],
            dilation=case["attrs"]["dilation"],
        )

    @property
    def is_decode(self) -> bool:
        """Speculative steps count as decode."""
        return len(self.x) <= 8 * len(self.state)

    def list_batches(self) -> list[tuple[Tensor, Tensor]]:
        """Returns [B, L, C] tokens and their states: one batch, unless it is ragged."""
        lengths = [end - start for start, end in itertools.pairwise(self.offsets)]
        if len(set(lengths)) == 1:
            return [(self.x.unflatten(0, (len(lengths), -1)), self.state)]
        parts = zip(self.x.split(lengths), self.state, strict=True)
        return [(x[None], state[None]) for x, state in parts]

    def list_channel_major(self) -> list[tuple[Tensor, Tensor]]:
        """The same batches, with [B, C, L] tokens."""
        return [(x.mT.contiguous(), state) for x, state in self.list_batches()]

    def finish(self, sums: Tensor) -> Tensor:
        return (F.silu(sums) if self.activation == "silu" else sums).to(self.x.dtype)


def _join(outputs: list[Tensor], states: list[Tensor]) -> Results:
    return torch.cat([y.flatten(0, 1) for y in outputs]), torch.cat(states)


def read_time_major(results: list[Results]) -> Results:
    return _join([y for y, _ in results], [state.mT for _, state in results])


def read_channel_major(results: list[Results]) -> Results:
    return _join([y.mT for y, _ in results], [state for _, state in results])


def compute_exactly(work: Workload) -> Results:
    results = []
    for x, state in work.list_batches():
        v = torch.cat([state.mT, x], dim=1).double()
        sums = sum_taps(v, work.weight[:, 0].T.double(), work.dilation, x.shape[1])
        output = F.silu(sums) if work.activation == "silu" else sums
        results.append((output, v[:, x.shape[1] :]))
    return read_time_major(results)


def sum_taps(v: Tensor, taps: Tensor, dilation: int, length: int) -> Tensor:
    """`v` is [B, P + length, C], and `taps` [K, C]."""
    sums = v[:, :length] * taps[0]
    for k in range(1, len(taps)):
        sums = torch.addcmul(sums, v[:, k * dilation : k * dilation + length], taps[k])
    return sums


def formulate(work: Workload, taps: Tensor) -> dict[str, Callable[..., Results]]:
    """Shifted multiply-adds, on [B, L, C] tokens and a [B, P, C] state."""
    history = work.state.shape[2]

    def convolve(v: Tensor) -> Tensor:
        return work.finish(sum_taps(v, taps, work.dilation, v.shape[1] - history))

    def whole(x: Tensor, state: Tensor) -> Results:
        v = torch.cat([state, x], dim=1)
        return convolve(v), v[:, -history:].clone()

    def head_only(x: Tensor, state: Tensor) -> Results:
        if x.shape[1] <= history:
            return whole(x, state)
        head = torch.cat([state, x[:, :history]], dim=1)
        return torch.cat([convolve(head), convolve(x)], dim=1), x[:, -history:].clone()

    def by_row(x: Tensor, state: Tensor) -> Results:
        rows = [*state.unbind(1), *x.unbind(1)]
        outputs = []
        for t in range(x.shape[1]):
            terms = (rows[t + k * work.dilation] * tap for k, tap in enumerate(taps))
            outputs.append(work.finish(sum(terms, next(terms))))
        return torch.stack(outputs, dim=1), torch.stack(rows[-history:], dim=1)

    if work.is_decode:
        return {"whole": whole, "by row": by_row}
    return {"head only": head_only}


def convolve_with_conv1d(work: Workload, x: Tensor, state: Tensor) -> Results:
    """On [B, C, L] tokens and a [B, C, P] state."""
    v = torch.cat([state, x], dim=2)
    sums = F.conv1d(v, work.weight, dilation=work.dilation, groups=v.shape[1])
    return work.finish(sums), v[..., x.shape[2] :].clone()


def list_cases(pattern: str, file: str = "workloads.json") -> list[dict[str, Any]]:
    cases = json.loads((_FIXTURES / file).read_text())["cases"]
    return [case for case in cases if re.search(pattern, case["name"])]


def make_case(
    dtype: str, rows: int, length: int, channels: int, taps: int
) -> dict[str, Any]:
    """Returns as much of a fixture's case as `Workload.read` needs."""
    shapes = {
        "inputT": [rows * length, channels],
        "weightT": [channels, 1, taps],
        "initialStateT": [rows, channels, taps - 1],
    }
    offsets = [row * length for row in range(rows + 1)]
    return {
        "name": f"{rows}x{length}x{channels}x{taps}-{dtype}",
        "attrs": {"activation": "silu", "dilation": 1},
        "inputs": {
            **{key: {"dtype": dtype, "shape": shape} for key, shape in shapes.items()},
            "cumulativeSequenceLengthT": {"data": {"values": offsets}},
        },
    }


def check(work: Workload, contender: str, found: Found, exact: Results) -> None:
    relative = _RELATIVE[work.x.dtype]
    # Eager PyTorch rounds after every step.
    absolute = 1e-5 + (16 * relative if contender.startswith("eager") else 0)
    if not (
        torch.allclose(found[0].double(), exact[0], relative, absolute)
        and (found[1] is None or torch.equal(found[1].double(), exact[1]))
    ):
        raise RuntimeError(f"{work.name}: {contender} gives a wrong result")
