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


def _estimate(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    return {name: min(_time(call, 1), _time(call, 1)) for name, call in calls.items()}


def _sample(call: Callable[[], object], estimate: float) -> float:
    """A quick call first warms its caches."""
    repeats = math.ceil(_SAMPLE_SECONDS / estimate)
    if estimate < 10 * _SAMPLE_SECONDS:
        _time(call, repeats)
    return _time(call, repeats)


def shortlist(calls: dict[str, Callable[[], object]]) -> list[str]:
    """Returns the three fastest calls at most, after a few turns that drop the slow.

    Noise only adds time, so a call is judged by its best sample.
    """
    if len(calls) == 1:
        return list(calls)
    best = _estimate(calls)
    for margin in (3, 2, 1.25):
        for name, seconds in best.items():
            best[name] = min(seconds, _sample(calls[name], seconds))
        limit = margin * min(best.values())
        best = {name: seconds for name, seconds in best.items() if seconds <= limit}
    return sorted(best, key=best.__getitem__)[:3]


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
    estimates = _estimate(calls)
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(pause)
            if evict:
                evict()
                samples[name].append(_time(call, 1))
            else:
                samples[name].append(_sample(call, estimates[name]))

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
