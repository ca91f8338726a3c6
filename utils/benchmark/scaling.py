"""One thread's time over two threads', on each workload, in the same run."""

import functools

import torch

import ccv
from benchmark import contenders, timing, workloads


def _run_on(threads: int, contender: contenders.Contender) -> None:
    ccv.set_num_threads(threads)
    contender.run()


def main() -> None:
    timing.keep_freed_memory()
    torch.set_num_threads(2)
    for case in workloads.list_cases(""):
        ours = contenders.create_ccv(workloads.Workload.read(case))
        one, two = timing.time_interleaved(
            {str(count): functools.partial(_run_on, count, ours) for count in (1, 2)},
            rounds=31,
        ).values()
        print(f"{case['name']}: {one.seconds / two.seconds:.2f}")


if __name__ == "__main__":
    main()
