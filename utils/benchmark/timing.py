"""Timings that a noisy machine distorts alike for all contenders."""

import ctypes
import math
import platform
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# Quick calls are repeated for this long, far above the clock's resolution.
_SAMPLE_SECONDS = 2e-3


@dataclass(frozen=True)
class Timing:
    seconds: float
    # The interquartile range, over the median.
    spread: float


def keep_freed_memory() -> None:
    """Otherwise every large result would be timed with its page faults."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(mmap_max, 0)
    libc.mallopt(trim_threshold, 2**31 - 1)


def _time(call: Callable[[], object], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def time_interleaved(
    calls: dict[str, Callable[[], object]],
    rounds: int = 15,
    pause: float = 0,
    evict: Callable[[], object] | None = None,
) -> dict[str, Timing]:
    """Samples the calls in turns, each after a call that warms its caches.

    `pause` lets the threads of the last contender go to sleep. With `evict`, a
    sample is instead one call, right after that has emptied the caches.
    """
    estimates = {
        name: min(_time(call, 1), _time(call, 1)) for name, call in calls.items()
    }
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            repeats = 1 if evict else math.ceil(_SAMPLE_SECONDS / estimates[name])
            time.sleep(pause)
            if evict:
                evict()
            elif estimates[name] < 10 * _SAMPLE_SECONDS:
                _time(call, repeats)
            samples[name].append(_time(call, repeats))

    quartiles = {name: statistics.quantiles(samples[name]) for name in calls}
    return {
        name: Timing(median, (high - low) / median)
        for name, (low, median, high) in quartiles.items()
    }


def describe_processor() -> str:
    fields = dict(
        re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M)
    )
    if "model name" not in fields:
        return platform.machine()
    return "{model name} (family {cpu family}, model {model})".format_map(fields)
