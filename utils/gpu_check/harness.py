"""What the parts on PyTorch share: running checks, and timing graphs."""

import ctypes
import itertools
import json
import statistics
import traceback
from collections.abc import Callable
from typing import Any

import torch

import ccv

_ROUNDS = 11
_MIN_CALLS = 32

# Gives the seconds for one call.
Sampler = Callable[[], float]


def capture(call: Callable[[], Any]) -> tuple[torch.cuda.CUDAGraph, Any]:
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        results = call()
    return graph, results


def count_nodes(graph: torch.cuda.CUDAGraph) -> int:
    count = ctypes.c_size_t()
    handle = ctypes.c_void_p(graph.raw_cuda_graph())
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuGraphGetNodes(handle, None, ctypes.byref(count)) == 0
    return count.value


def run_checks(namespace: dict[str, Any]) -> int:
    """Runs each function named check_*, which may return a reason to skip it."""
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    has_failed = False
    for name, check in list(namespace.items()):
        if not name.startswith("check_"):
            continue
        try:
            reason = check()
            ccv.check_status()
            row = {"skipped": reason} if reason else {"passed": True}
        except Exception:
            row, has_failed = {"passed": False, "error": traceback.format_exc()}, True
        print(json.dumps({"name": name} | row), flush=True)
    return int(has_failed)


def record(prepare: Callable[[], Callable[[], Any]], size: int) -> Sampler:
    """`prepare` returns a call on new operands, which touches `size` bytes."""
    cache = torch.cuda.get_device_properties().L2_cache_size
    calls = [prepare() for _ in range(max(4 * cache // size, 2))]
    count = max(len(calls), _MIN_CALLS)
    graph = torch.cuda.CUDAGraph()
    # Results that are kept make the outputs rotate too.
    results: dict[int, Any] = {}
    with torch.cuda.graph(graph):
        for index in itertools.islice(itertools.cycle(range(len(calls))), count):
            results[index] = calls[index]()

    def sample(operands: object = (calls, results)) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e-3 / count

    return sample


def take_turns(samplers: dict[str, Sampler]) -> dict[str, float]:
    """Returns the median of each."""
    rounds = [{name: run() for name, run in samplers.items()} for _ in range(_ROUNDS)]
    return {
        name: statistics.median(times[name] for times in rounds) for name in samplers
    }
