"""Times ccv's Python call beside its peers, as graphs and out of the cache."""

import argparse
import dataclasses
import functools
import importlib.util
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

import ccv
from benchmark import workloads
from benchmark.workloads import Results, Workload
from gpu_check.harness import Sampler, record, take_turns

# Puts a copy of the operands in the layout that it likes best, and returns the call
# that is timed.
Prepare = Callable[[Workload], Callable[[], Any]]
# That, and what turns the call's results into [N, C] and [B, C, P].
Contender = tuple[Prepare, Callable[[Any], Results]]


def _prepare_ccv(work: Workload) -> Callable[[], Any]:
    offsets = torch.tensor(work.offsets, dtype=torch.int32, device="cuda")
    return functools.partial(
        ccv.varlen_causal_conv, work.x, work.weight, offsets, None, work.state,
        activation=work.activation, dilation=work.dilation,
    )  # fmt: skip


def _create_shifted(model: Workload, name: str, compiles: bool) -> Contender:
    def run(batches: list[tuple[Tensor, Tensor]], taps: Tensor) -> list[Results]:
        function = workloads.formulate(model, taps.float() if compiles else taps)[name]
        return [function(x, state) for x, state in batches]

    function = torch.compile(run, fullgraph=True, dynamic=False) if compiles else run

    def prepare(work: Workload) -> Callable[[], Any]:
        batches = [(x, state.mT.contiguous()) for x, state in work.list_batches()]
        return functools.partial(function, batches, work.weight[:, 0].T.contiguous())

    return prepare, workloads.read_time_major


def _prepare_conv1d(work: Workload) -> Callable[[], Any]:
    batches = [(x.mT.contiguous(), state) for x, state in work.list_batches()]
    return lambda: [workloads.convolve_with_conv1d(work, *batch) for batch in batches]


def _prepare_package(work: Workload, updates: bool) -> Callable[[], Any]:
    package = importlib.import_module("causal_conv1d")
    weight = work.weight[:, 0]
    activation = None if work.activation == "none" else work.activation

    def convolve(x: Tensor, state: Tensor) -> Any:
        if updates:
            return package.causal_conv1d_update(
                x, state, weight, None, activation
            ), state
        return package.causal_conv1d_fn(
            x, weight, None, None, state, True, None, activation
        )

    batches = [(x.mT, s.mT.contiguous().mT) for x, s in work.list_batches()]
    return lambda: [convolve(*batch) for batch in batches]


def _list_contenders(work: Workload) -> Iterator[tuple[str, Contender]]:
    yield "ccv", (_prepare_ccv, lambda results: results[:2])
    for name in workloads.formulate(work, work.weight):
        yield f"torch.compile: {name}", _create_shifted(work, name, compiles=True)
        yield f"eager: {name}", _create_shifted(work, name, compiles=False)
    yield "eager: conv1d", (_prepare_conv1d, workloads.read_channel_major)
    if importlib.util.find_spec("causal_conv1d") and work.dilation == 1:
        updates = len(work.x) <= 8 * len(work.state)
        prepare = functools.partial(_prepare_package, updates=updates)
        yield "causal-conv1d", (prepare, workloads.read_channel_major)


def _copy(work: Workload) -> Workload:
    return dataclasses.replace(
        work, x=work.x.clone(), weight=work.weight.clone(), state=work.state.clone()
    )


def _record(work: Workload, prepare: Prepare) -> Sampler:
    size = 2 * (work.x.nbytes + work.state.nbytes) + work.weight.nbytes
    return record(lambda: prepare(_copy(work)), size)


def _measure(work: Workload, is_timed: bool) -> dict[str, Any]:
    torch.compiler.reset()
    exact = workloads.compute_exactly(work)
    row: dict[str, Any] = {"name": work.name, "agree": [], "errors": {}}
    samplers = {}
    for name, (prepare, read) in _list_contenders(work):
        # One contender that fails must not cost the others' timings.
        try:
            workloads.check(work, name, read(prepare(_copy(work))()), exact)
            row["agree"].append(name)
            if is_timed:
                samplers[name] = _record(work, prepare)
        except Exception as error:
            row["errors"][name] = repr(error)
    row["seconds"] = take_turns(samplers)
    return row


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="+", help="that a name must all match")
    parser.add_argument("--time", action="store_true", help="else only compare")
    arguments = parser.parse_args(argv)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    has_failed = False
    for case in workloads.list_cases(""):
        if all(re.search(pattern, case["name"]) for pattern in arguments.patterns):
            row = _measure(Workload.read(case, "cuda"), arguments.time)
            print(json.dumps(row), flush=True)
            has_failed |= bool(row["errors"])
    return int(has_failed)
