"""Times ccv's public Python call beside its peers."""

import argparse
import importlib
import json
import re
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

import ccv
from benchmark import contenders, layouts, libraries, report, timing, workloads
from benchmark.contenders import Contender
from benchmark.workloads import Workload

_FIXTURES = ["workloads.json", "long-workloads.json"]
_TYPES = ["float32", "float16", "bfloat16"]


def _keep_fastest(field: dict[str, Contender]) -> dict[str, Contender]:
    """Drops the variants that are clearly slower than another of the same peer."""
    groups: dict[str, dict[str, Any]] = {}
    for name, contender in field.items():
        groups.setdefault(report.get_group(name), {})[name] = contender.run
    return {
        name: field[name]
        for calls in groups.values()
        for name in timing.shortlist(calls)
    }


def _measure(work: Workload, threads: int, peers: Iterable[ModuleType]) -> report.Row:
    torch.set_num_threads(threads)
    ccv.set_num_threads(threads)
    exact = workloads.compute_exactly(work)

    def check(field: dict[str, Contender]) -> dict[str, Contender]:
        for name, contender in field.items():
            workloads.check(work, name, contender.read(contender.run()), exact)
        return field

    ours = {"ccv tensors": contenders.create_ccv(work), **dict(layouts.create(work))}
    field = _keep_fastest(check(ours))
    for peer in peers:
        field |= check(_keep_fastest(dict(peer.create(work, threads))))

    calls = {name: contender.run for name, contender in field.items()}
    calls["copy"] = contenders.create_copy(work)
    timings = timing.time_interleaved(calls, rounds=11, pause=0.01 * (threads > 1))
    return {
        "name": work.name,
        "threads": threads,
        "taps": work.weight.shape[2],
        "is_decode": work.is_decode,
        "timings": {name: asdict(result) for name, result in timings.items()},
    }


def _parse_size(text: str) -> list[int]:
    size = [int(number) if number.isdecimal() else 0 for number in text.split("x")]
    if len(size) != 4 or min(size) < 1 or size[3] < 2:
        raise argparse.ArgumentTypeError(f"{text} is not BxLxCxK, with K at least 2")
    return size


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("output", type=Path, help="a folder for the tables, JSON and chart")
    add("--filter", default="", metavar="REGEX", help="selects workloads by name")
    add("--threads", type=int, nargs="+", default=[1, 2])
    add("--peers", nargs="+", choices=libraries.NAMES, default=libraries.NAMES)
    add("--types", nargs="+", choices=_TYPES, default=_TYPES)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--fixtures", nargs="+", type=lambda text: str(Path(text).resolve()),
        default=_FIXTURES, metavar="FILE", help="takes the workloads from these files",
    )  # fmt: skip
    source.add_argument(
        "--sizes", nargs="+", type=_parse_size, metavar="BxLxCxK",
        help="times B sequences of L tokens, with C channels, K taps and SiLU",
    )  # fmt: skip
    return parser


def _list_cases(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    if arguments.sizes:
        cases = [
            workloads.make_case(dtype, *size)
            for size in arguments.sizes
            for dtype in arguments.types
        ]
    else:
        cases = [
            case
            for file in arguments.fixtures
            for case in workloads.list_cases("", file)
        ]
    return [
        case
        for case in cases
        if re.search(arguments.filter, case["name"])
        and case["inputs"]["inputT"]["dtype"] in arguments.types
    ]


def main() -> None:
    parser = _create_parser()
    arguments = parser.parse_args()
    cases = _list_cases(arguments)
    if not cases:
        parser.error("no workload matches --filter and --types")
    arguments.output.mkdir(parents=True, exist_ok=True)
    peers = {
        name: importlib.import_module(f"benchmark.libraries.{name}")
        for name in arguments.peers
    }

    timing.keep_freed_memory()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    rows = []
    for threads in arguments.threads:
        for case in cases:
            rows.append(_measure(Workload.read(case), threads, peers.values()))
            print(report.format_progress(rows[-1]), file=sys.stderr)

    setup = {
        "processor": timing.describe_processor(),
        "ccv": ccv.__version__,
        **{name: peer.VERSION for name, peer in peers.items()},
    }
    document = json.dumps({"setup": setup, "rows": rows}, indent=1)
    (arguments.output / "peers.json").write_text(document + "\n")
    (arguments.output / "peers.md").write_text(report.format_tables(rows))
    report.draw_chart(rows, arguments.output / "peers.png")
    print(report.format_tables(rows))


if __name__ == "__main__":
    main()
