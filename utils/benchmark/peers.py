"""Times ccv's public Python call beside its peers, on fixtures/workloads.json."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnxruntime
import torch

import ccv
from benchmark import contenders, report, timing, workloads


def _measure(work: workloads.Workload, threads: int) -> dict[str, Any]:
    torch.set_num_threads(threads)
    field = {"ccv": contenders.create_ccv(work)} | contenders.create_peers(
        work, threads
    )
    exact = workloads.compute_exactly(work)
    for name, contender in field.items():
        workloads.check(work, name, contender.read(contender.run()), exact)

    calls = {name: contender.run for name, contender in field.items()}
    calls["copy"] = contenders.create_copy(work)
    timings = timing.time_interleaved(calls, rounds=11, pause=0.01 * (threads > 1))
    return {
        "name": work.name,
        "threads": threads,
        "timings": {name: asdict(result) for name, result in timings.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "output", type=Path, help="a folder for the table, JSON and chart"
    )
    parser.add_argument("--filter", default="", metavar="REGEX")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    cases = workloads.list_cases(arguments.filter)
    if not cases:
        parser.error("no workload matches --filter")
    arguments.output.mkdir(parents=True, exist_ok=True)

    timing.keep_freed_memory()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    rows = []
    for threads in arguments.threads:
        for case in cases:
            rows.append(_measure(workloads.Workload.read(case), threads))
            print(report.format_row(rows[-1]), file=sys.stderr)

    setup = {
        "processor": timing.describe_processor(),
        "ccv": ccv.__version__,
        "torch": torch.__version__,
        "onnxruntime": onnxruntime.__version__,
    }
    document = json.dumps({"setup": setup, "rows": rows}, indent=1)
    (arguments.output / "peers.json").write_text(document + "\n")
    (arguments.output / "peers.md").write_text(report.format_tables(rows))
    report.draw_chart(rows, arguments.output / "peers.png")
    print(report.format_tables(rows))


if __name__ == "__main__":
    main()
