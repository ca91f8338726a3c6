"""A workload as images, which is how a library of convolutions takes it."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from benchmark.contenders import Contender
from benchmark.workloads import Workload


@dataclass(frozen=True)
class Image:
    """A batch in which each sequence already lies after its history."""

    # [N, H, W, C]
    pixels: Tensor
    # [H, W, C], where either H or W is 1.
    kernel: Tensor
    dilation: int
    has_silu: bool
    # Whether time runs along H, and not along W.
    is_vertical: bool

    @property
    def time_axis(self) -> int:
        return 1 if self.is_vertical else 2

    @property
    def dilations(self) -> list[int]:
        return [self.dilation, 1] if self.is_vertical else [1, self.dilation]

    @property
    def output_shape(self) -> list[int]:
        shape = list(self.pixels.shape)
        shape[self.time_axis] -= (
            self.kernel.shape[self.time_axis - 1] - 1
        ) * self.dilation
        return shape

    def to_tokens(self, output: Tensor) -> Tensor:
        return output.transpose(self.time_axis, 2).flatten(0, 2)


# What is timed, and what then fetches the [N, H, W, C] output.
Call = tuple[Callable[[], object], Callable[[], Tensor]]


def arrange(work: Workload, dtype: torch.dtype) -> Iterator[tuple[str, list[Image]]]:
    """Yields each way to draw the workload. A ragged one has an image a sequence."""
    batches = [
        torch.cat([state.mT, x], dim=1).to(dtype) for x, state in work.list_batches()
    ]
    taps = work.weight[:, 0].T.contiguous().to(dtype)
    draw = functools.partial(
        Image, dilation=work.dilation, has_silu=work.activation == "silu"
    )
    across = functools.partial(draw, kernel=taps[None], is_vertical=False)
    down = functools.partial(draw, kernel=taps[:, None], is_vertical=True)
    yield "an image each", [across(v[:, None]) for v in batches]
    if len(batches[0]) > 1:
        yield "a row each", [across(v[None]) for v in batches]
    yield "a column each", [down(v.transpose(0, 1)[None].contiguous()) for v in batches]


def combine(images: list[Image], calls: list[Call]) -> Contender:
    """It gives no final state."""
    runs, fetches = zip(*calls, strict=True)

    def read(_: object) -> tuple[Tensor, None]:
        parts = zip(images, fetches, strict=True)
        return torch.cat([image.to_tokens(fetch()) for image, fetch in parts]), None

    return Contender(
        runs[0] if len(runs) == 1 else lambda: [run() for run in runs], read
    )
