"""Looks for cliffs: points that cost much more, for their work, than a neighbour."""

import argparse
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes  # noqa: F401 (gives NumPy the name bfloat16)
import numpy as np

import ccv
from benchmark import timing

_TYPES = ("float32", "float16", "bfloat16")
# Each is compared with one tap fewer. Most lie at or just past a round number.
_LONG_TAPS = (17, 18, 20, 24, 25, 28, 31, 32, 33, 40, 48, 49, 64, 65, 96, 97, 128)
# On these axes the cost is for each tap, and on the others for each byte.
_LONG_AXES = {"K, long": False, "K, long and packed": True}


@dataclass(frozen=True)
class Point:
    dtype: str
    channels: int = 2048
    length: int = 128
    sequences: int = 1
    taps: int = 4
    dilation: int = 1
    bias: bool = False
    capacity: int = 0
    # Elements past a cache line's start.
    skew: int = 0
    time_contiguous: bool = False
    is_cold: bool = False
    # Whether the weights and the states have their channels innermost.
    is_packed: bool = False

    def count_bytes(self) -> int:
        """What a call reads and writes, with each element counted once each way."""
        history = (self.taps - 1) * self.dilation
        per_sequence = 2 * (self.length + history) + self.capacity
        rows = self.sequences * per_sequence + self.taps + self.bias
        return rows * self.channels * np.dtype(self.dtype).itemsize

    def allocate(self, *shape: int) -> Any:
        count, dtype = int(np.prod(shape)), np.dtype(self.dtype)
        memory = np.full(count + 128, 0.25, dtype)
        start = -memory.ctypes.data % 64 // dtype.itemsize + self.skew
        return memory[start : start + count].reshape(shape)

    def allocate_tokens(self) -> Any:
        shape = (self.length * self.sequences, self.channels)
        if self.time_contiguous:
            return self.allocate(*reversed(shape)).T
        return self.allocate(*shape)

    def allocate_filter(self, *shape: int) -> Any:
        """Returns [..., C, K] weights or [..., C, P] states."""
        if self.is_packed:
            return self.allocate(*shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2)
        return self.allocate(*shape)

    def prepare(self) -> Callable[[], object]:
        rows, channels = self.sequences, self.channels
        state = self.allocate_filter(rows, channels, (self.taps - 1) * self.dilation)
        return functools.partial(
            ccv.varlen_causal_conv,
            self.allocate_tokens(),
            self.allocate_filter(channels, self.taps),
            np.arange(rows + 1, dtype=np.int32) * np.int32(self.length),
            self.allocate(channels) if self.bias else None,
            state,
            np.full(rows, self.capacity, np.int32) if self.capacity else None,
            activation="silu",
            dilation=self.dilation,
            state_update_capacity=self.capacity,
            out=self.allocate_tokens(),
            final_state=state,
            state_update=self.allocate(rows, self.capacity, channels),
        )


def _list_few_channels(base: Point) -> Iterator[tuple[str, Point, Point]]:
    """More tokens make up for the channels, or the call would hide the kernel."""
    for power in (8, 16, 32, 64, 128, 256):
        aligned = replace(base, channels=power)
        if base.sequences == 1:
            aligned = replace(aligned, length=base.length * base.channels // power)
        else:
            aligned = replace(aligned, sequences=base.sequences * 512 // power)
        for channels in (power - 1, power + 1):
            if channels >= 8:
                yield "C, few", replace(aligned, channels=channels), aligned
        yield "C, halved", aligned, replace(aligned, channels=2 * power)


def _list_pairs(dtype: str) -> Iterator[tuple[str, str, Point, Point]]:
    """Yields an axis, a label, a point and its neighbour."""
    prefill = Point(dtype)
    phases = {
        "prefill": prefill,
        "decode": Point(dtype, length=1, sequences=16),
        "speculative": Point(dtype, length=4, sequences=8),
    }
    for phase, base in phases.items():
        for axis, point, neighbour in _list_few_channels(base):
            yield axis, f"{phase}, {point.channels}", point, neighbour
        for power in (512, 1024, 2048, 4096, 8192):
            aligned = replace(base, channels=power)
            for channels in (power - 1, power + 1, power + 77):
                point = replace(base, channels=channels)
                yield "C", f"{phase}, {channels}", point, aligned
        for taps in range(2, 17):
            point = replace(base, taps=taps)
            yield "K", f"{phase}, {taps}", point, replace(base, taps=taps - 1)
        for (axis, is_packed), taps in itertools.product(
            _LONG_AXES.items(), _LONG_TAPS
        ):
            point = replace(base, taps=taps, is_packed=is_packed)
            yield axis, f"{phase}, {taps}", point, replace(point, taps=taps - 1)
        for dilation in range(2, 9):
            point = replace(base, dilation=dilation)
            neighbour = replace(base, dilation=dilation - 1)
            yield "dilation", f"{phase}, {dilation}", point, neighbour
        yield "bias", phase, replace(base, bias=True), base
        yield "capture", phase, replace(base, capacity=min(base.length, 4)), base
        yield "unaligned", phase, replace(base, skew=1), base
        cold = replace(base, is_cold=True)
        yield "cold, unaligned", phase, replace(cold, channels=2049, skew=1), cold

    for length in (*range(2, 10), 15, 17, 63, 65, 129):
        point = Point(dtype, length=length, sequences=8)
        yield "length", str(length), point, replace(point, length=length - 1)
    for length in (32, 64, 127, 512, 2048):
        base = replace(prefill, length=length)
        yield "time-contiguous", str(length), replace(base, time_contiguous=True), base
    long = replace(prefill, length=4096, channels=8192)
    yield "ten times the tokens", "40960", replace(long, length=40960), long


def _count_work(axis: str, point: Point) -> int:
    if axis in _LONG_AXES:
        return point.sequences * point.length * point.channels * point.taps
    return point.count_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", metavar="REGEX", help="selects axes")
    parser.add_argument("--all", action="store_true", help="print every point")
    parser.add_argument("--types", nargs="+", choices=_TYPES, default=_TYPES)
    arguments = parser.parse_args()
    ccv.set_num_threads(1)
    evict = np.ones(128 << 20, np.uint8).max

    worst: dict[str, tuple[float, str]] = {}
    for dtype in arguments.types:
        for axis, label, point, neighbour in _list_pairs(dtype):
            if not re.search(arguments.filter, axis):
                continue
            timings = timing.time_interleaved(
                {"point": point.prepare(), "neighbour": neighbour.prepare()},
                rounds=9,
                evict=evict if point.is_cold else None,
            )
            cost = timings["point"].seconds / _count_work(axis, point)
            ratio = cost / (timings["neighbour"].seconds / _count_work(axis, neighbour))
            where = f"{dtype}, {label}"
            # A change of strategy may also make the shorter filter the slow one.
            if axis in _LONG_AXES and ratio < 1:
                ratio, where = 1 / ratio, f"{where}, reversed"
            worst[axis] = max(worst.get(axis, (0, "")), (ratio, where))
            if arguments.all:
                print(f"{axis}: {where}: {cost * 1e12:.0f} ps, ratio {ratio:.2f}")

    print("| Axis | Worst ratio | At |\n| --- | ---: | --- |")
    for axis, (ratio, where) in worst.items():
        print(f"| {axis} | {ratio:.2f} | {where} |")


if __name__ == "__main__":
    main()
